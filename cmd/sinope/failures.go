package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sinope-grid/sinope/broker/client"
)

// The bounds of a report on failures.
const (
	failuresRead = 20_000
	causesShown  = 8
	tasksNamed   = 5
	tailBytes    = 2048
	tailLines    = 5
)

// cause is the failed tasks whose reasons differ only in names and figures.
type cause struct {
	count int
	first []client.Task
}

func causesOf(ctx context.Context, c *client.Client, id int) ([]*cause, error) {
	particulars := regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\S*[\d/]\S*`)
	var causes []*cause
	byKey := map[string]*cause{}
	read := 0
	for task, err := range c.Tasks(ctx, id, client.Failed) {
		if err != nil {
			return nil, err
		}
		key := exitCodeText(task.ExitCode) + " " + particulars.ReplaceAllString(task.Reason, "")
		if byKey[key] == nil {
			byKey[key] = &cause{}
			causes = append(causes, byKey[key])
		}
		group := byKey[key]
		if group.count++; len(group.first) < tasksNamed {
			group.first = append(group.first, task)
		}
		if read++; read == failuresRead {
			break
		}
	}
	slices.SortStableFunc(causes, func(a, b *cause) int { return cmp.Compare(b.count, a.count) })
	return causes, nil
}

// describeFailures groups a job's failed tasks by cause. With tails, it adds
// the end of one task's stderr to each group.
func describeFailures(ctx context.Context, c *client.Client, status client.Status, tails bool) (string, error) {
	if status.Tasks.Failed == 0 || status.Collected {
		return "", nil
	}
	causes, err := causesOf(ctx, c, status.ID)
	var text strings.Builder
	untold := status.Tasks.Failed
	for _, group := range causes[:min(len(causes), causesShown)] {
		untold -= group.count
		example := group.first[0]
		fmt.Fprintf(&text, "\n%s failed: %s\n  %s\n", counted(group.count, "task"), printable(example.Reason), group.names())
		if strings.HasPrefix(example.Reason, "command not found: ") && len(status.Command) == 1 && strings.ContainsAny(status.Command[0], " |;<>") {
			text.WriteString("  The whole command was taken for a program's name. To run it as a line of shell, add --shell.\n")
		}
		if tails && example.Stderr.Size > 0 {
			text.WriteString(stderrTail(ctx, c, example))
		}
	}
	if untold > 0 && err == nil {
		fmt.Fprintf(&text, "\n%s more failed.\n", withCommas(untold))
	}
	return text.String(), err
}

func (g *cause) names() string {
	names := make([]string, len(g.first))
	for i, task := range g.first {
		names[i] = taskName(task)
		if len(task.Values) > 0 {
			names[i] += " (" + shortened(printable(task.Values[0]), 40) + ")"
		}
	}
	for len(names) > 1 && textWidth(strings.Join(names, ", ")) > 60 {
		names = names[:len(names)-1]
	}
	if more := g.count - len(names); more > 0 {
		return fmt.Sprintf("%s and %s more", strings.Join(names, ", "), withCommas(more))
	}
	return strings.Join(names, ", ")
}

func stderrTail(ctx context.Context, c *client.Client, task client.Task) string {
	var tail bytes.Buffer
	opts := client.LogOptions{Stderr: true, Offset: max(0, task.Stderr.Size-tailBytes)}
	if err := c.Logs(ctx, &tail, task.Job, task.Task, opts); err != nil {
		return fmt.Sprintf("  The stderr of %s cannot be read: %s\n", taskName(task), printable(err.Error()))
	}
	lines := strings.FieldsFunc(tail.String(), func(r rune) bool { return r == '\n' || r == '\r' })
	text := fmt.Sprintf("  The stderr of %s, on %s, ends:\n", taskName(task), printable(task.Node))
	for _, line := range lines[max(0, len(lines)-tailLines):] {
		text += "  | " + printableLines(line) + "\n"
	}
	return text
}

func taskName(task client.Task) string { return fmt.Sprintf("%d.%d", task.Job, task.Task) }

func exitCodeText(code *int) string {
	if code == nil {
		return ""
	}
	return fmt.Sprint(*code)
}
