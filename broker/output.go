package broker

import (
	"bytes"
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

// output serves what a task has printed: its running attempt, or else its latest.
func (b *Broker) output(r *http.Request) (*reply, error) {
	offset, err := number(r, "offset")
	if err != nil {
		return nil, err
	}
	tail := link.Tail{Stderr: strings.HasSuffix(r.URL.Path, "/stderr"), Offset: int64(offset)}
	var node wire.Peer
	list := newListing()
	err = b.withTask(r, func(l *ledger.Ledger, j *ledger.Job, task int) {
		if list.add(l, j, task); j.State(task) != ledger.Running {
			return
		}
		for _, a := range j.Open(task).Attempts {
			if a.Started != 0 {
				tail.Attempt, node = a.ID, link.PeerOf(l.Node(a.Node))
			}
		}
	})
	if err != nil {
		return nil, err
	}

	t := list.tasks[0]
	var answer *reply
	switch {
	case tail.Attempt != 0:
		answer = b.tail(r.Context(), node, tail)
	case tail.Stderr:
		answer, err = b.stored(r.Context(), t.Stderr, tail.Offset)
	default:
		answer, err = b.stored(r.Context(), t.Stdout, tail.Offset)
	}
	if err != nil {
		return nil, err
	}
	answer.header.Set(api.StateHeader, string(t.State))
	answer.header.Set(api.AttemptHeader, strconv.Itoa(t.Attempts))
	return answer, nil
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
