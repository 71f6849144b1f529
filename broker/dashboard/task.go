package dashboard

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/broker/job"
)

const (
	// logBytes is how much of the end of a log is shown.
	logBytes = 64 << 10
	// listedOutputs bounds the list of a task's files.
	listedOutputs = 200
)

type taskView struct {
	client.Task
	Parent   client.Status
	Why      client.Why
	Tries    []attemptView
	Logs     []logSource
	Pictures []picture
	// Files are the first outputs, and MoreFiles counts the rest.
	Files          []job.File
	MoreFiles      int
	Previous, Next int
	// Shown is the attempt whose logs are on the page.
	Shown int
}

type attemptView struct {
	client.Attempt
	Number  int
	Running bool
}

// logSource is one stream of the attempt that is shown. Whole is set if it can be saved.
type logSource struct {
	Name, Panel string
	Whole       job.Ref
}

func taskNumbers(r *http.Request) (id, task int, err error) {
	if id, err = pathNumber(r, "job"); err == nil {
		task, err = pathNumber(r, "task")
	}
	return id, task, err
}

func (s *server) taskPage(r *http.Request) (view, error) {
	id, number, err := taskNumbers(r)
	if err != nil {
		return view{}, err
	}
	var t taskView
	if t.Task, err = s.grid.Task(r.Context(), id, number); err != nil {
		return view{}, err
	}
	if t.Parent, err = s.grid.Status(r.Context(), t.Job); err != nil {
		return view{}, err
	}
	if t.State != client.Done && t.State != client.Running || t.Suspended {
		if t.Why, err = s.why(r.Context(), t.Job, number); err != nil {
			return view{}, err
		}
		// The attempts have a table of their own.
		t.Why.Reasons = slices.DeleteFunc(t.Why.Reasons, func(r client.Reason) bool { return r.Code == "attempt" })
	}
	if t.Previous = number - 1; number < t.Parent.Tasks.Total {
		t.Next = number + 1
	}
	t.Pictures, t.Files = pictures(t.Task), t.Outputs[:min(len(t.Outputs), listedOutputs)]
	t.MoreFiles, t.Tries = len(t.Outputs)-len(t.Files), attempts(t.Task)
	t.chooseLogs(queryNumber(r, "attempt"))
	return view{Title: fmt.Sprintf("Task %d.%d", t.Job, number), Pace: paceOf(t.State), template: "task", data: t}, nil
}

// attempts numbers those that the grid remembers, and adds the one that runs.
func attempts(t client.Task) []attemptView {
	var list []attemptView
	for _, a := range t.History {
		list = append(list, attemptView{Attempt: a})
	}
	if t.Started != 0 && t.Finished == 0 && !t.State.Finished() {
		list = append(list, attemptView{Attempt: client.Attempt{Node: t.Node, Started: t.Started}, Running: true})
	}
	list = list[max(len(list)-t.Attempts, 0):] // a task that fails with its parent has a reason, but never ran
	for i := range list {
		list[i].Number = t.Attempts - len(list) + i + 1
	}
	return list
}

// chooseLogs takes the latest attempt unless the one that is wanted is known.
func (t *taskView) chooseLogs(wanted int) {
	if len(t.Tries) == 0 {
		return
	}
	shown := t.Tries[len(t.Tries)-1]
	if i := wanted - t.Tries[0].Number; i >= 0 && i < len(t.Tries) {
		shown = t.Tries[i]
	}
	t.Shown = shown.Number
	source := func(name string, size int64, whole job.Ref) logSource {
		if shown.Number != t.Attempts {
			whole = job.Ref{}
		}
		return logSource{name, fmt.Sprintf("/jobs/%d/tasks/%d/log?stream=%s&attempt=%d&from=%d&running=%t",
			t.Job, t.Task.Task, name, shown.Number, max(size-logBytes, 0), shown.Running), whole}
	}
	t.Logs = []logSource{source("stdout", shown.StdoutSize, t.Stdout), source("stderr", shown.StderrSize, t.Stderr)}
}

type logView struct {
	Stream, Text string
	Skipped      int64
	Running      bool
}

// logPanel shows the end of a log. For a running attempt it moves "from" along,
// so that a long log is not read again each time.
func (s *server) logPanel(r *http.Request) (view, error) {
	id, task, err := taskNumbers(r)
	if err != nil {
		return view{}, err
	}
	log := logView{Stream: cmp.Or(r.URL.Query().Get("stream"), "stdout"), Running: r.URL.Query().Get("running") == "true"}
	from, end := int64(queryNumber(r, "from")), tail{limit: logBytes}
	opts := client.LogOptions{Stderr: log.Stream == "stderr", Attempt: queryNumber(r, "attempt"), Offset: from}
	if err := s.grid.Logs(r.Context(), &end, id, task, opts); err != nil {
		return view{}, err
	}
	log.Text, log.Skipped = end.text(), from+end.dropped
	v := view{Pace: once, template: "log", data: log}
	if log.Running {
		v.Pace = live
		v.Next = fmt.Sprintf("/jobs/%d/tasks/%d/log%s", id, task, amended(r, "from", strconv.FormatInt(log.Skipped, 10)))
	}
	return v, nil
}

// tail keeps the last bytes that were written to it.
type tail struct {
	limit   int
	kept    []byte
	dropped int64
}

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if over := len(t.kept) - t.limit; over > 0 {
		t.kept, t.dropped = t.kept[over:], t.dropped+int64(over)
	}
	return len(p), nil
}

func (t *tail) text() string { return plain(string(t.kept)) }
