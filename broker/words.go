package broker

import (
	"fmt"
	"strings"
	"time"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/broker/job"
)

// namesShown bounds the names in one sentence.
const namesShown = 4

func reason(code, format string, args ...any) client.Reason {
	return client.Reason{Code: code, Text: fmt.Sprintf(format, args...)}
}

// listed writes "a", "a and b", or "a, b, c, d and 3 more".
func listed(names []string) string {
	last := len(names) - 1
	switch {
	case last < 1:
		return strings.Join(names, "")
	case last >= namesShown:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:namesShown], ", "), len(names)-namesShown)
	}
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

// roughly leaves out of a forecast the digits that nobody should believe.
func roughly(d job.Duration) job.Duration {
	if d.Std() < 2*time.Second {
		return job.Duration(max(d.Std().Round(100*time.Millisecond), min(d.Std(), 100*time.Millisecond)))
	}
	return job.Duration(d.Std().Round(time.Second))
}
