package dashboard

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/sinope-grid/sinope/broker/client"
)

// listJobs puts the newest first.
func (s *server) listJobs(ctx context.Context) ([]client.Status, error) {
	var jobs []client.Status
	for status, err := range s.grid.Jobs(ctx) {
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, status)
	}
	slices.Reverse(jobs)
	return jobs, nil
}

type jobsView struct {
	Any           bool
	Search, State string
	Filters       []filter
	Rows          []client.Status
	Pager         pager
}

func (s *server) jobsPage(r *http.Request) (view, error) {
	jobs, err := s.listJobs(r.Context())
	if err != nil {
		return view{}, err
	}
	v := jobsView{Any: len(jobs) > 0, Search: r.URL.Query().Get("q"), State: r.URL.Query().Get("state")}
	jobs = slices.DeleteFunc(jobs, func(j client.Status) bool {
		return !matches(v.Search, append([]string{j.Name, j.User}, j.Command...)...)
	})
	v.Filters = filters(r, len(jobs), tally(jobs, jobState))
	jobs = slices.DeleteFunc(jobs, func(j client.Status) bool { return v.State != "" && jobState(j) != v.State })
	v.Rows, v.Pager = stretch(r, jobs)
	return view{Title: "Jobs", Pace: live, template: "jobs", data: v}, nil
}

// jobTitle is a job's name, or else the start of its command.
func jobTitle(j client.Status) string {
	return shortened(strings.Join(strings.Fields(cmp.Or(plain(j.Name), words(j.Command), "unnamed")), " "), 60)
}

func jobState(j client.Status) string {
	if j.Suspended && !j.State.Finished() {
		return "suspended"
	}
	return string(j.State)
}

func taskShares(c client.Counts) []share {
	return []share{{"done", c.Done}, {"failed", c.Failed}, {"cancelled", c.Cancelled}, {"running", c.Running}, {"waiting", c.Waiting}}
}

// segment is one state's part of a progress bar, in percent.
type segment struct {
	share
	From, Width float64
}

// finishedPart counts a range by its numbers, since most of its tasks are not cut yet.
func finishedPart(j client.Status) float64 {
	if j.Range != nil {
		return float64(j.Range.Finished) / float64(max(j.Range.Total, 1))
	}
	return float64(j.Tasks.Done+j.Tasks.Failed+j.Tasks.Cancelled) / float64(max(j.Tasks.Total, 1))
}

// completion is in percent, and rounds down so that 100 means all.
func completion(j client.Status) int { return int(100*finishedPart(j) + 1e-9) }

// progress lays out a bar on which even one failure in a million shows.
func progress(j client.Status) []segment {
	const least = 0.006
	c, finished := j.Tasks, finishedPart(j)
	each := 1 / float64(max(c.Total, 1))
	if j.Range != nil {
		each = finished / float64(max(c.Done+c.Failed+c.Cancelled, 1))
	}
	var (
		segments []segment
		sum      float64
	)
	for _, state := range taskShares(c) {
		width := each * float64(state.Count)
		if state.Name == string(client.Waiting) {
			width = max(1-finished-each*float64(c.Running), 0)
		}
		if state.Count > 0 || width > least {
			width = max(width, least)
			segments, sum = append(segments, segment{state, sum, width}), sum+width
		}
	}
	for i := range segments {
		segments[i].From *= 100 / sum
		segments[i].Width *= 100 / sum
	}
	return segments
}
