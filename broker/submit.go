package broker

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"iter"
	"net/http"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/api"
	"github.com/sinope-grid/sinope/internal/clock"
	"github.com/sinope-grid/sinope/internal/codec"
	"github.com/sinope-grid/sinope/internal/consensus"
	"github.com/sinope-grid/sinope/internal/custody"
	"github.com/sinope-grid/sinope/internal/ledger"
	"github.com/sinope-grid/sinope/internal/rows"
	"github.com/sinope-grid/sinope/internal/wire"
)

const maxKey = 200

// submission is a job on its way into the ledger.
type submission struct {
	*Broker
	request api.Submit
	origin  wire.Peer
	command ledger.Submit
	// uploaded holds the job's blobs that are at origin, and made those made here.
	uploaded, made []job.Hash
	seen           map[job.Hash]bool
}

// submit accepts a job whole, once it and its files are safe, or refuses it whole.
func (b *Broker) submit(r *http.Request) (*reply, error) {
	request, err := decode[api.Submit](r)
	if err != nil {
		return nil, err
	}
	s := &submission{Broker: b, request: request, origin: b.origin(r), seen: map[job.Hash]bool{}}
	if err := s.validate(); err != nil {
		return nil, fail(api.Invalid, "%v", err)
	}
	id, err := s.repeated()
	if id == 0 && err == nil {
		id, err = s.commit(r.Context())
	}
	if err != nil {
		return nil, err
	}
	return b.statusOf(r, id)
}

func (s *submission) validate() error {
	request, spec := &s.request, &s.request.Spec
	listed := len(request.Rows) > 0 || len(request.Pages) > 0
	switch {
	case request.Key == "" || len(request.Key) > maxKey || len(request.Fingerprint) > maxKey:
		return fail(api.Invalid, "key: give a text of 1 to %d bytes that no other job has, so that the request can be repeated safely", maxKey)
	case len(request.Rows) > 0 && len(request.Pages) > 0:
		return errors.New("give rows or pages, not both")
	case len(request.Pages) > api.MaxPages:
		return fail(api.Invalid, "the list of tasks is over the limit of %d MiB; split the job", api.MaxPages)
	case !listed && (len(spec.Each) > 0 || len(spec.In) > 0 || spec.EachLine != "" || spec.Table != "" || spec.Commands != ""):
		return errors.New("the grid cannot read files of yours; send the tasks as rows, and their inputs as blobs")
	case len(spec.With) > 0 && len(request.Shared) == 0:
		return errors.New("with: upload these files as blobs, and list them in shared")
	}
	return spec.Validate()
}

// repeated returns the job that the key has made before, if any.
func (s *submission) repeated() (id ledger.JobID, err error) {
	s.Replica.View(func(l *ledger.Ledger) {
		j := l.JobByKey(s.request.Key)
		if j == nil {
			return
		}
		if id = j.ID; !sameJob(j, &s.request) {
			err = fail(api.Conflict, "the key %q belongs to job %d, which is another job; use a new key", j.Key, j.ID)
		}
	})
	if id != 0 && err == nil {
		err = s.Replica.Confirm()
	}
	return id, err
}

func sameJob(j *ledger.Job, request *api.Submit) bool {
	if j.Fingerprint != "" && request.Fingerprint != "" {
		return j.Fingerprint == request.Fingerprint
	}
	// A deadline may be given as a time from now, which differs at each try.
	a, b := j.Spec, request.Spec
	a.Deadline, b.Deadline = 0, 0
	stored, _ := codec.Marshal(a) // a spec always encodes
	sent, _ := codec.Marshal(b)
	return bytes.Equal(stored, sent) && (len(request.Rows) == 0 || len(request.Rows) == j.Total)
}

func (s *submission) commit(ctx context.Context) (ledger.JobID, error) {
	s.command = ledger.Submit{Key: s.request.Key, Fingerprint: s.request.Fingerprint, Spec: s.request.Spec}
	if skew := s.Clock.Now().Sub(s.request.Sent); s.request.Sent != 0 && skew.Std().Abs() > clock.Tolerance.Std()+leaderWait {
		if s.command.Shift = skew; s.command.Spec.Deadline != 0 {
			s.command.Spec.Deadline = s.command.Spec.Deadline.Add(skew)
		}
	}
	for _, step := range []func(context.Context) error{s.gatherPages, s.storeShared, s.checkRows, s.secure} {
		if err := step(ctx); errors.Is(err, custody.ErrGone) || errors.Is(err, fs.ErrNotExist) {
			return 0, fail(api.MissingBlob, "%v; upload the job's files to the broker that you submit to", err)
		} else if err != nil {
			return 0, err
		}
	}
	effect, err := s.Replica.Propose(ctx, ledger.Command{Submit: &s.command})
	if errors.Is(err, ledger.ErrFull) {
		return 0, fail(api.Conflict, `the grid would hold more tasks than the limit of %d; "sinope forget" some finished jobs`, ledger.MaxTasks)
	}
	return effect.Job, err
}

// gatherPages puts the job's rows in pages on this node, which plans from them.
func (s *submission) gatherPages(ctx context.Context) error {
	pages := s.request.Pages
	for _, hash := range pages {
		s.need(hash)
		if err := s.Keeper.Exchange.Fetch(ctx, hash, []wire.Peer{s.origin}); err != nil {
			return unavailable(err)
		}
	}
	w := rows.Writer{Emit: func(page []byte) error {
		ref, err := s.put(page)
		pages = append(pages, ref.Blob)
		return err
	}}
	for _, row := range s.request.Rows {
		if err := w.Add(row); err != nil {
			return fail(api.Invalid, "%v", err)
		}
	}
	if err := w.Flush(); err != nil {
		return err
	}
	for _, hash := range pages {
		page, err := s.Rows.Page(ctx, hash)
		if err != nil || page.Len() == 0 {
			return fail(api.Invalid, "pages: blob %s does not hold rows", hash)
		}
		s.command.Pages = append(s.command.Pages, ledger.Page{Blob: hash, Rows: page.Len()})
	}
	return nil
}

func (s *submission) put(data []byte) (job.Ref, error) {
	hash, size, err := s.Keeper.Store.Put(bytes.NewReader(data))
	s.made = append(s.made, hash)
	return job.Ref{Blob: hash, Size: size}, err
}

func (s *submission) need(hash job.Hash) {
	if !s.seen[hash] {
		s.seen[hash], s.uploaded = true, append(s.uploaded, hash)
	}
}

func (s *submission) needFiles(files []job.File) {
	for _, f := range files {
		if f.Content.Size != 0 {
			s.need(f.Content.Blob)
		}
	}
}

func (s *submission) storeShared(context.Context) error {
	if len(s.request.Shared) == 0 {
		return nil
	}
	s.needFiles(s.request.Shared)
	data, err := rows.EncodeFiles(s.request.Shared)
	if err == nil {
		s.command.Shared, err = s.put(data)
	}
	return err
}

// checkRows reads every row once: to check the job, and to find its blobs.
func (s *submission) checkRows(ctx context.Context) error {
	template, err := s.command.Spec.Compile()
	if err != nil {
		return fail(api.Invalid, "%v", err)
	}
	list, err := s.Rows.List(&s.command)
	if err != nil {
		return fail(api.Invalid, "%v", err)
	}
	if s.command.Total = list.Len(); len(s.command.Pages) == 0 && len(s.command.Spec.Out) == 0 {
		return nil // numbers alone cannot be wrong
	}
	if _, err := template.Check(s.noting(list.All(ctx))); err != nil {
		return fail(api.Invalid, "%v", err)
	}
	return nil
}

func (s *submission) noting(all iter.Seq2[job.Row, error]) iter.Seq2[job.Row, error] {
	return func(yield func(job.Row, error) bool) {
		for row, err := range all {
			s.needFiles(row.Files)
			c, needs := &s.command, rows.NeedsOf(&s.command, row)
			c.Varied = c.Varied || rows.Varies(row)
			c.Largest.CPUs, c.Largest.Mem = max(c.Largest.CPUs, needs.CPUs), max(c.Largest.Mem, needs.Mem)
			if !yield(row, err) {
				return
			}
		}
	}
}

func (s *submission) secure(ctx context.Context) error {
	if err := s.Keeper.Secure(ctx, s.command.Key, s.origin, s.uploaded); err != nil {
		return unavailable(err)
	}
	return unavailable(s.Keeper.Secure(ctx, s.command.Key, s.Link.Port.Self(), s.made))
}

// unavailable marks a failure to reach another node, which trying again may mend.
func unavailable(err error) error {
	if err == nil || errors.Is(err, custody.ErrGone) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, consensus.ErrNotLeader) {
		return err
	}
	return fail(api.Unavailable, "%v", err)
}
