package main

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/sinope-grid/sinope/internal/trust"
)

func newTokenCommand() *cobra.Command {
	var dir string
	var view bool
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Print the token of the local node's grid",
		Long:  "Print the token that joins the local node's grid and submits to it. Whoever holds\nit can run programs on every node, so keep it as you would a password.",
		Example: `  (umask 077; sinope token > token)
  sinope token --view`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			identity, err := trust.Load(stateDir(dir))
			if errors.Is(err, fs.ErrNotExist) {
				return badInputf("no node has run in %s; start one with 'sinope node', or name its directory with --dir", stateDir(dir))
			} else if err != nil {
				return err
			}
			role := trust.RoleFull
			if view {
				role = trust.RoleView
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), identity.Token(role).String())
			return err
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "", "the node keeps its state in `DIR` (SINOPE_DIR)")
	cmd.Flags().BoolVar(&view, "view", false, "print a token that only reads")
	return cmd
}
