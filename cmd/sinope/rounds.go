package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sinope-grid/sinope/broker/client"
)

func newRoundsCommand() *cobra.Command {
	list := listing[client.Round]{empty: "There are no rounds yet.", columns: []column[client.Round]{
		{"ROUND", numberColumn, func(r client.Round) string { return strconv.Itoa(r.Round) }},
		{"POLICY", looseColumn, func(r client.Round) string { return string(r.Policy) }},
		{"TASKS", numberColumn, func(r client.Round) string { return strconv.Itoa(r.Tasks) }},
		{"ISLANDS", numberColumn, func(r client.Round) string { return strconv.Itoa(r.Islands) }},
		{"GENS", numberColumn, func(r client.Round) string { return strconv.Itoa(r.Generations) }},
		{"MIGRANTS", numberColumn, func(r client.Round) string { return strconv.Itoa(r.Migrants) }},
		{"WINNER", looseColumn, func(r client.Round) string { return r.Winner }},
		{"MAKESPAN", numberColumn, func(r client.Round) string { return r.Makespan.String() }},
		{"SEEDS", numberColumn, func(r client.Round) string { return r.SeedMakespan.String() }},
	}}
	cmd := &cobra.Command{
		Use:   "rounds [JOB]",
		Short: "List the recent rounds of scheduling",
		Long: `List the recent rounds of scheduling, or those that placed a job's tasks.
GENS is generations, over all islands. MAKESPAN is that of the schedule that
won, and SEEDS what the heuristics gave before any search.`,
		Example: `  sinope rounds
  sinope rounds last --json`,
		Args: argCount(0, 1),
	}
	addJSONFlag(cmd, &list.asJSON)
	return targetCommand(cmd, func(c *client.Client, t target) error {
		return list.print(cmd, each(c.Rounds(cmd.Context(), t.job)))
	})
}
