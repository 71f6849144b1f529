package main

import "github.com/spf13/cobra"

func newSuspendCommand() *cobra.Command { return &cobra.Command{Use: "suspend", Hidden: true} }
