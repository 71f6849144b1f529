package main

import (
	"fmt"
	"strings"

	"github.com/sinope-grid/sinope/broker/job"
)

// facts is a list of labelled lines. Those without a value are left out.
type facts struct {
	strings.Builder
	room int
}

const labelWidth = 11

func (f *facts) add(label, value string) {
	if value != "" {
		f.WriteString(wrapped(fmt.Sprintf("%-*s", labelWidth, label), value, f.room))
	}
}

// addCut is add for a value that gets one line.
func (f *facts) addCut(label, value string) {
	f.add(label, shortened(printable(value), f.room-labelWidth))
}

func (f *facts) addTime(label string, t job.Time) {
	if t != 0 {
		f.add(label, t.String())
	}
}
