package broker

import (
	"net/http"
	"strconv"
	"time"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/broker/internal/timeline"
	"github.com/sinope-grid/sinope/internal/ledger"
)

// timelineBudget bounds the time that one request spends on results not read before.
const timelineBudget = 250 * time.Millisecond

// timeline takes the ledger for one sheet of records at a time, so commits go on between.
func (b *Broker) timeline(r *http.Request) (*reply, error) {
	var id ledger.JobID
	err := b.withJob(r, func(_ *ledger.Ledger, j *ledger.Job) error {
		id = j.ID
		return nil
	})
	if err != nil {
		return nil, err
	}
	r.SetPathValue("job", strconv.Itoa(int(id))) // "last" must not move on
	limit := time.Now().Add(timelineBudget)
	digest, release := b.timelines.Take(id)
	defer release()

	var present *timeline.Present
	var status client.Status
	for present == nil {
		err := b.withJob(r, func(l *ledger.Ledger, j *ledger.Job) error {
			if j.Collected {
				return checkTask(j, 1)
			}
			if more := digest.Read(j); !more || time.Now().After(limit) {
				now := b.Clock.Now()
				present, status = timeline.Look(l, j, now), b.describeJob(l, j)
			}
			return r.Context().Err()
		})
		if err != nil {
			return nil, err
		}
	}
	answer := digest.Timeline(present)
	answer.Status = status
	return encode(r, answer)
}
