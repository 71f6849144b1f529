package consensus

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/sinope-grid/sinope/internal/disk"
)

// errDamaged marks stored state that must not be voted with.
var errDamaged = errors.New("damaged")

// store holds one replica's log, its votes and its snapshots.
type store struct {
	*raftboltdb.BoltStore
	snapshots raft.SnapshotStore
	// id is the node's ID, a dot and a random part. It is kept with the votes,
	// so a replica that has lost them is a stranger, and cannot vote twice.
	id  raft.ServerID
	era atomic.Uint64
}

func nodeOf(id raft.ServerID) string {
	node, _, _ := strings.Cut(string(id), ".")
	return node
}

// openStore sets a damaged or superseded store aside, and starts an empty one in its place.
func openStore(dir, node string, log *slog.Logger) (*store, error) {
	s, err := loadStore(dir, node, log)
	aside := fmt.Sprintf("%s.old-%d", dir, time.Now().UnixMilli())
	switch {
	case errors.Is(err, errDamaged):
		log.Error("this node's copy of the ledger is damaged; it will rebuild it from the other voters before it votes again",
			"cause", err, "moved_to", aside)
	case errors.Is(err, ErrSuperseded):
		log.Warn("the grid was recovered from another node, whose ledger this one now takes", "moved_to", aside)
	default:
		return s, err
	}
	if err := os.Rename(dir, aside); err != nil {
		return nil, err
	}
	return loadStore(dir, node, log)
}

func loadStore(dir, node string, log *slog.Logger) (s *store, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s = &store{}
	// bbolt trusts its pages, and panics or faults on a bad one.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func(opened *store) {
		if cause := recover(); cause != nil {
			s, err = nil, fmt.Errorf("%w: %v", errDamaged, cause)
		} else if err != nil && opened.BoltStore != nil {
			_ = opened.Close() // the first error says more
		}
	}(s)

	s.BoltStore, err = raftboltdb.New(raftboltdb.Options{
		Path:                    filepath.Join(dir, "log.db"),
		BoltOptions:             &bbolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
		MsgpackUseNewTimeFormat: true,
	})
	if err != nil {
		return nil, fmt.Errorf("opening the log in %s: %w", dir, err)
	}
	if s.snapshots, err = raft.NewFileSnapshotStoreWithLogger(dir, 1, raftLogger(log)); err != nil {
		return nil, err
	}
	if err := s.verify(); err != nil {
		if _, unreadable := errors.AsType[*fs.PathError](err); unreadable && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return s, errors.Join(s.loadEra(), s.identify(dir, node))
}

// verify reads everything, and checks that the log takes up where the snapshot ends.
func (s *store) verify() error {
	covered := uint64(0)
	snapshots, err := s.snapshots.List()
	if err != nil {
		return err
	}
	if len(snapshots) > 0 {
		covered = snapshots[0].Index
		_, content, err := s.snapshots.Open(snapshots[0].ID) // checks its CRC
		if err != nil {
			return fmt.Errorf("snapshot %s: %w", snapshots[0].ID, err)
		}
		_ = content.Close() // only read
	}
	first, errFirst := s.FirstIndex()
	last, errLast := s.LastIndex()
	if err := errors.Join(errFirst, errLast); err != nil || last == 0 {
		return err
	}
	for index := min(first, covered+1); index <= last; index++ {
		var entry raft.Log
		// Installing a snapshot can leave a gap in the entries that it covers.
		if err := s.GetLog(index, &entry); err != nil && (index > covered || !errors.Is(err, raft.ErrLogNotFound)) {
			return fmt.Errorf("log entry %d: %w", index, err)
		}
	}
	return nil
}

func (s *store) identify(dir, node string) error {
	key := []byte("replica")
	id, err := s.Get(key)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		id = []byte(node + "." + rand.Text()[:8])
		err = errors.Join(s.Set(key, id), disk.SyncDir(dir))
	}
	s.id = raft.ServerID(id)
	return err
}

func checksum(entry *raft.Log) []byte {
	head := binary.BigEndian.AppendUint64(nil, entry.Index)
	head = append(binary.BigEndian.AppendUint64(head, entry.Term), byte(entry.Type))
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.ChecksumIEEE(head), crc32.IEEETable, entry.Data))
}

func (s *store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs keeps each entry's checksum in its Extensions.
func (s *store) StoreLogs(entries []*raft.Log) error {
	if err := disk.Writing(); err != nil {
		return err
	}
	summed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		summed[i] = new(*entry)
		summed[i].Extensions = checksum(entry)
	}
	return s.BoltStore.StoreLogs(summed)
}

func (s *store) GetLog(index uint64, entry *raft.Log) error {
	if err := s.BoltStore.GetLog(index, entry); err != nil {
		return err
	}
	if entry.Index != index || !bytes.Equal(entry.Extensions, checksum(entry)) {
		return errors.New("its checksum is wrong")
	}
	entry.Extensions = nil
	return nil
}
