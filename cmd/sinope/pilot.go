package main

import "github.com/spf13/cobra"

func newPilotCommand() *cobra.Command { return &cobra.Command{Use: "pilot", Hidden: true} }
