package main

import "github.com/spf13/cobra"

func newCloseCommand() *cobra.Command { return &cobra.Command{Use: "close", Hidden: true} }
