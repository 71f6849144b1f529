package main

import (
	"strings"
	"testing"

	"github.com/sinope-grid/sinope/broker/client"
)

func TestRoundsWithoutGenerationsSayWhy(t *testing.T) {
	optimal := client.Round{Islands: 3, Optimal: true, Winner: "alpha"}
	if text := describeRounds([]client.Round{optimal}); !strings.Contains(text, "already optimal") || generationsText(optimal) != "optimal" {
		t.Errorf("got %q and %q", text, generationsText(optimal))
	}
	if rebalance := (client.Round{Winner: "rebalance"}); generationsText(rebalance) != "0" || makespanText(rebalance, 0) != "-" {
		t.Errorf("a rebalance shows %q and %q", generationsText(rebalance), makespanText(rebalance, 0))
	}
}
