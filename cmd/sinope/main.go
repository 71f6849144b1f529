// Sinope runs batches of command-line tasks on a grid of machines that has no
// master. This one program is the node, the client, the planner and the
// simulator; "sinope help" lists its commands.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

func main() { os.Exit(run()) }

func run() int {
	root := &cobra.Command{Use: "sinope", SilenceUsage: true, SilenceErrors: true}
	root.AddCommand(
	// one constructor a line
	)
	err := root.Execute()
	if err == nil {
		return exitOK
	}
	fmt.Fprintln(os.Stderr, "sinope:", err)
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code
	}
	return exitFailed
}
