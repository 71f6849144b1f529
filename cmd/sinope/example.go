package main

import "github.com/spf13/cobra"

func newExampleCommand() *cobra.Command { return &cobra.Command{Use: "example", Hidden: true} }
