package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sinope-grid/sinope/internal/beacon"
	"github.com/sinope-grid/sinope/internal/disk"
	"github.com/sinope-grid/sinope/internal/trust"
)

const (
	recordFile = "daemon"
	logFile    = "node.log"

	// startLimit covers a node's tries to join, and reading a large ledger.
	startLimit = 2 * time.Minute
	// settleTime is for how long a node that has started is watched, in case the
	// grid sends it away. It cannot be waited for: its quorum may be yet to start.
	settleTime = 2 * time.Second
	// stopLimit is longer than a node takes to hand over its tasks and files.
	stopLimit = 90 * time.Second
	pollTime  = 20 * time.Millisecond
)

// State is what became of a node.
type State string

// The states.
const (
	Started    State = "started"
	Restarted  State = "restarted"
	Unchanged  State = "unchanged"
	Stopped    State = "stopped"
	NotRunning State = "not-running"
	Failed     State = "failed"
)

// Result tells of the node on one host.
type Result struct {
	Host  string `json:"host"`
	State State  `json:"state"`
	ID    string `json:"id"`
	Name  string `json:"name"`
	Addr  string `json:"addr"`
	Dir   string `json:"dir"`
	Error string `json:"error"`
}

func (r Result) failed(err error) Result {
	if err != nil {
		r.State, r.Error = Failed, err.Error()
	}
	return r
}

// launch says how to start a node. Each flag is --NAME=VALUE.
type launch struct {
	// Flags replace those of the same name from the last start, which replace Defaults.
	Flags    []string `json:"flags"`
	Defaults []string `json:"defaults"`
	Join     []string `json:"join"`
	Token    string   `json:"token"`
}

// record is how a directory's node was last started.
type record struct {
	// Program is the hash of the binary.
	Program string   `msgpack:"program"`
	Flags   []string `msgpack:"flags"`
	Machine string   `msgpack:"machine"`
}

// daemon is the background node of a directory on this machine.
type daemon struct{ dir string }

func (d daemon) path(name string) string { return filepath.Join(d.dir, name) }

// inspect returns the last start's record, and the node's process or else 0.
func (d daemon) inspect() (last record, pid int, err error) {
	if err := disk.Load(d.path(recordFile), &last); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, disk.ErrDamaged) {
		return last, 0, err
	}
	pid, held, err := claimant(d.dir)
	if !held {
		return last, 0, err
	}
	// On a shared disk the holder may be a process of another machine. A Mac's name
	// is no sign of that, since it changes with the network.
	if machine, _ := os.Hostname(); pid <= 0 || last.Machine != "" && last.Machine != machine && runtime.GOOS != "darwin" {
		return last, 0, fmt.Errorf("the node in %s runs on %s, and this is %s; use a host name that always leads to one machine", d.dir, last.Machine, machine)
	}
	return last, pid, nil
}

// start leaves a node running with this program and those flags. One that does
// so already is not disturbed.
func (d daemon) start(ctx context.Context, l launch) (Result, error) {
	r := Result{Dir: d.dir, State: Started}
	if err := cmp.Or(os.MkdirAll(d.dir, 0o700), d.checkGrid(l.Token)); err != nil {
		return r, err
	}
	last, pid, err := d.inspect()
	if err != nil {
		return r, err
	}
	self, err := ownProgram()
	if err != nil {
		return r, err
	}
	next := record{Program: self.hash, Flags: override(override(l.Defaults, last.Flags), l.Flags)}
	next.Machine, _ = os.Hostname() // without a name, it is taken for any machine
	if pid != 0 && next.Program == last.Program && slices.Equal(next.Flags, last.Flags) {
		r.State = Unchanged
		return d.describe(r)
	}
	if pid != 0 {
		if r.State = Restarted; !d.end(ctx, pid) {
			return r, fmt.Errorf("process %d does not end", pid)
		}
	}
	if err := d.spawn(ctx, self.path, next.Flags, l); err != nil {
		if pid != 0 && !slices.Equal(next.Flags, last.Flags) && d.spawn(ctx, self.path, last.Flags, l) == nil {
			err = fmt.Errorf("%w (the node runs again with its earlier flags)", err)
		}
		return r, err
	}
	if err := disk.Save(d.path(recordFile), next); err != nil {
		return r, err
	}
	return d.describe(r)
}

func (d daemon) checkGrid(token string) error {
	identity, err := trust.Load(d.dir)
	if err != nil || token == "" {
		return nil // the node says what is wrong with its identity
	}
	if parsed, err := trust.ParseToken(token); err != nil || identity.Issued(parsed) {
		return err
	}
	return fmt.Errorf("%s holds a node of another grid; give another --remote-dir, or stop it with 'sinope down --ssh' and delete that directory", d.dir)
}

func (d daemon) describe(r Result) (Result, error) {
	identity, err := trust.Load(d.dir)
	if err == nil {
		r.ID = identity.ID
		r.Addr, _ = progress(d.dir)
	}
	return r, err
}

// override puts others in the place of the flags of the same name, and sorts all by
// name. A switch that is turned off takes along the flags that adjust it.
func override(flags, others []string) []string {
	all := slices.DeleteFunc(slices.Clone(flags), func(flag string) bool {
		return slices.ContainsFunc(others, func(other string) bool {
			return flagName(other) == flagName(flag) || strings.HasSuffix(other, "=false") && strings.HasPrefix(flagName(flag), flagName(other)+"-")
		})
	})
	all = append(all, others...)
	slices.SortStableFunc(all, func(a, b string) int { return cmp.Compare(flagName(a), flagName(b)) })
	return all
}

func flagName(flag string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
	return name
}

// spawn starts a node in a session of its own. The token goes down a pipe.
func (d daemon) spawn(ctx context.Context, program string, flags []string, l launch) error {
	log, err := os.OpenFile(d.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	before, err := log.Stat()
	if err = cmp.Or(err, os.WriteFile(d.path(claimFile), nil, 0o600)); err != nil {
		return err
	}
	cmd := exec.Command(program, append([]string{"node", "--daemon", "--dir=" + d.dir}, flags...)...)
	if l.Token != "" {
		cmd.Args = append(cmd.Args, "--join="+strings.Join(l.Join, ","), "--token-file=/dev/stdin")
		cmd.Stdin = strings.NewReader(l.Token)
	}
	// The session's own variables end with it, and would mislead tasks.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "SINOPE_TOKEN=") || strings.HasPrefix(pair, "SSH_")
	})
	if home, err := os.UserHomeDir(); err == nil && isDir(home) {
		cmd.Dir = home
	}
	cmd.Stderr, cmd.SysProcAttr = log, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() { _ = cmd.Wait(); close(ended) }() // for as long as both processes live
	if err := d.watch(ctx, ended); !errors.Is(err, errEnded) {
		if err != nil {
			_ = cmd.Process.Kill() // it may just have ended
		}
		return err
	}
	text, _ := os.ReadFile(d.path(logFile)) // its exit status must do, then
	words := lastWords(string(text[min(before.Size(), int64(len(text))):]))
	return errors.New(cmp.Or(strings.TrimPrefix(words, "sinope: "), "the node ended with "+cmd.ProcessState.String()))
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

var errEnded = errors.New("the node has ended")

// watch returns once the node is ready, or has served for a moment.
func (d daemon) watch(ctx context.Context, ended <-chan struct{}) error {
	for limit, serving := time.Now().Add(startLimit), false; ; {
		addr, ready := progress(d.dir)
		if addr != "" && !serving {
			limit, serving = time.Now().Add(settleTime), true
		}
		if late := time.Now().After(limit); ready || late && serving {
			return nil
		} else if late {
			return fmt.Errorf("the node did not start within %v; see %s", startLimit, d.path(logFile))
		}
		select {
		case <-ended:
			return errEnded
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollTime):
		}
	}
}

// stop ends the node, and leaves its directory as it is.
func (d daemon) stop(ctx context.Context) (Result, error) {
	r := Result{Dir: d.dir, State: NotRunning}
	_, pid, err := d.inspect()
	if pid == 0 {
		return r, err
	}
	r, _ = d.describe(r) // a node that is still joining has no identity
	if r.State = Stopped; !d.end(ctx, pid) {
		return r, cmp.Or(ctx.Err(), fmt.Errorf("process %d does not end", pid))
	}
	return r, nil
}

// end asks the node to leave, kills it if it stays, and reports whether it is gone.
func (d daemon) end(ctx context.Context, pid int) bool {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		_ = syscall.Kill(pid, signal) // the claim tells whether it has gone
		for limit := time.Now().Add(stopLimit); time.Now().Before(limit); {
			if !beacon.Wait(ctx, nil, pollTime) {
				return false
			}
			if holder, held, err := claimant(d.dir); err == nil && (!held || holder != pid) {
				return true
			}
		}
	}
	return false
}
