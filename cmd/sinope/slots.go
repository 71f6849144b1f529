package main

import (
	"fmt"
	"strings"

	"github.com/sinope-grid/sinope/monitor"
)

// parseSlots reads a number of slots, or a share of this machine's cores such as 200%.
func parseSlots(text string) (int, error) {
	number, isShare := strings.CutSuffix(text, "%")
	n, err := parsePositive(number)
	if err != nil || !isShare {
		return n, err
	}
	const most = 100_000
	if n > most {
		return 0, fmt.Errorf("%s is more than the limit of %d%%", text, most)
	}
	capacity, err := monitor.Measure()
	return max(1, n*capacity.CPUs/100), err
}
