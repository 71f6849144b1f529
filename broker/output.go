package broker

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/api"
	"github.com/sinope-grid/sinope/internal/ledger"
	"github.com/sinope-grid/sinope/internal/link"
	"github.com/sinope-grid/sinope/internal/rows"
	"github.com/sinope-grid/sinope/internal/wire"
)

// output serves what an attempt of a task has printed: the one that the query
// names, or else the latest.
func (b *Broker) output(r *http.Request) (*reply, error) {
	offset, err := number(r, "offset")
	if err != nil {
		return nil, err
	}
	wanted, err := number(r, "attempt")
	if err != nil {
		return nil, err
	}
	var from logSource
	list := newListing()
	err = b.withTask(r, func(l *ledger.Ledger, j *ledger.Job, task int) {
		list.add(l, j, task)
		latest := list.tasks[0].Attempts
		wanted = min(cmp.Or(wanted, latest), latest)
		from = list.findAttempt(l, j, task, wanted)
	})
	if err != nil {
		return nil, err
	}

	t, stderr := list.tasks[0], strings.HasSuffix(r.URL.Path, "/stderr")
	var answer *reply
	switch {
	case from.running != 0:
		answer = b.tail(r.Context(), from.node, link.Tail{Attempt: from.running, Stderr: stderr, Offset: int64(offset)})
	case stderr:
		answer, err = b.stored(r.Context(), from.ended.Stderr, int64(offset))
	default:
		answer, err = b.stored(r.Context(), from.ended.Stdout, int64(offset))
	}
	if err != nil && wanted < t.Attempts {
		// An earlier attempt's log may have gone with its node, which must not hide the later ones.
		answer = stream(octets, http.NoBody, 0)
	} else if err != nil {
		return nil, err
	}
	answer.header.Set(api.StateHeader, string(t.State))
	answer.header.Set(api.AttemptHeader, strconv.Itoa(t.Attempts))
	return answer, nil
}

// logSource is where an attempt's output is: on its node while it runs, and then stored.
type logSource struct {
	running ledger.AttemptID
	node    wire.Peer
	ended   ledger.Outcome
}

// findAttempt counts from 1, with the attempts that have ended before those that
// run. One that is no longer remembered has printed nothing.
func (list *listing) findAttempt(l *ledger.Ledger, j *ledger.Job, task, attempt int) logSource {
	tries, past := pastOf(j, task, &list.reader)
	if back := tries - attempt; back >= 0 && back < len(past) {
		return logSource{ended: past[len(past)-1-back]}
	}
	t := j.Open(task)
	if t == nil {
		return logSource{}
	}
	for _, a := range t.Attempts {
		if a.Started == 0 {
			continue
		}
		if tries++; tries == attempt {
			return logSource{running: a.ID, node: link.PeerOf(l.Node(a.Node))}
		}
	}
	return logSource{}
}

// tail streams what a running attempt has printed so far. If its node does not
// answer, that is nothing yet.
func (b *Broker) tail(ctx context.Context, node wire.Peer, t link.Tail) *reply {
	ctx, cancel := context.WithTimeout(ctx, leaderWait)
	defer cancel()
	var printed bytes.Buffer
	for printed.Len() < link.MaxTail*8 {
		data, _ := wire.Call[link.Tail, []byte](ctx, b.Link.Port, node, link.TailPath, t)
		printed.Write(data)
		if t.Offset += int64(len(data)); len(data) < link.MaxTail {
			break
		}
	}
	return stream(octets, io.NopCloser(&printed), int64(printed.Len()))
}

// stored serves the bytes of ref from an offset on.
func (b *Broker) stored(ctx context.Context, ref job.Ref, offset int64) (*reply, error) {
	skip, size := ref.Offset+offset, ref.Size-offset
	if size <= 0 {
		return stream(octets, http.NoBody, 0), nil
	}
	content, whole, err := b.openBlob(ctx, ref.Blob)
	if err != nil {
		return nil, err
	}
	if whole > 2*rows.MaxPage {
		// A blob this large is one output, and its hash is checked as its end is read.
		if _, err := io.CopyN(io.Discard, content, skip); err != nil {
			_ = content.Close() // the first error says more
			return nil, blobError(err)
		}
		return stream(octets, content, size), nil
	}
	defer content.Close()
	data, err := io.ReadAll(content)
	if err == nil && skip+size > int64(len(data)) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, blobError(err)
	}
	return stream(octets, io.NopCloser(bytes.NewReader(data[skip:][:size])), size), nil
}
