package main

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sinope-grid/sinope/broker/client"
)

func newNodesCommand() *cobra.Command {
	list := listing[client.Node]{empty: "No node has joined yet.", columns: []column[client.Node]{
		{"NAME", looseColumn, func(n client.Node) string { return n.Name }},
		{"SITE", looseColumn, func(n client.Node) string { return n.Site }},
		{"STATE", plainColumn, func(n client.Node) string { return string(n.State) }},
		{"VOTE", plainColumn, voteText},
		{"BUSY", numberColumn, func(n client.Node) string { return fmt.Sprintf("%d/%d", n.Running, n.CPUs) }},
		{"LOAD", numberColumn, func(n client.Node) string { return fmt.Sprintf("%.0f%%", 100*n.Load) }},
		{"MEMORY", numberColumn, func(n client.Node) string { return n.Mem.String() }},
		{"SPEED", numberColumn, func(n client.Node) string { return fmt.Sprintf("%.2f", n.Speed) }},
		{"DONE", numberColumn, func(n client.Node) string { return strconv.Itoa(n.Done) }},
		{"FAILED", numberColumn, func(n client.Node) string { return strconv.Itoa(n.Failed) }},
	}}
	cmd := &cobra.Command{
		Use:   "nodes",
		Short: "List the grid's nodes",
		Long:  "List the grid's nodes. BUSY is running tasks over slots. --json has addresses,\nlabels and more.",
		Example: `  sinope nodes
  sinope nodes --addr alpha --token-file token --json`,
		Args: argCount(0, 0),
	}
	addJSONFlag(cmd, &list.asJSON)
	return gridCommand(cmd, func(c *client.Client) error {
		nodes, err := c.Nodes(cmd.Context())
		if err != nil {
			return err
		}
		grid, err := c.Grid(cmd.Context())
		if err != nil {
			return err
		}
		if list.asJSON {
			return printNodesJSON(cmd, nodes, grid)
		}
		if err = list.print(cmd, each(nodes, nil)); err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "\nThe grid can lose %s or %s now, with %d of %s live.\n",
				counted(grid.CanLoseNodes, "node"), counted(grid.CanLoseSites, "site"), grid.LiveVoters, counted(grid.Voters, "voter"))
		}
		return err
	})
}

func printNodesJSON(cmd *cobra.Command, nodes []client.Node, grid client.Grid) error {
	encoder := jsonEncoder(cmd.OutOrStdout())
	for _, n := range nodes {
		err := encoder.Encode(struct {
			client.Node
			Grid client.Grid `json:"grid"`
		}{n, grid})
		if err != nil {
			return err
		}
	}
	return nil
}

func voteText(n client.Node) string {
	switch {
	case n.Leader:
		return "leader"
	case n.Voter:
		return "voter"
	}
	return ""
}
