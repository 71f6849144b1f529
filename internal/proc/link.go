package proc

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"

	"github.com/vmihailenco/msgpack/v5"
)

var errReaperGone = errors.New("the " + reaperName + " process has died")

// reaperLink is the supervisor's hold on its reaper.
type reaperLink struct {
	cmd *exec.Cmd
	// control passes new lanes to the reaper, which exits once it closes.
	control *net.UnixConn
	// used is set by the first lane.
	used bool
}

func startReaper() (*reaperLink, error) {
	if isReaper() {
		return nil, errors.New("the program must call proc.Main before anything else")
	}
	path, err := ownExecutable()
	if err != nil {
		return nil, fmt.Errorf("cannot find this program's file: %w", err)
	}
	control, theirs, err := socketPair()
	if err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", reaperName, err)
	}
	defer theirs.Close()
	cmd := &exec.Cmd{
		Path:       path,
		Args:       []string{reaperName},
		Env:        []string{},
		Stderr:     os.Stderr,
		ExtraFiles: []*os.File{theirs},
		// Its own group keeps it from signals sent to the node's. A session would
		// too, but Linux compares nice values only within a session.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := cmd.Start(); err != nil {
		control.Close()
		return nil, fmt.Errorf("cannot start %s: %w", reaperName, err)
	}
	return &reaperLink{cmd: cmd, control: control}, nil
}

func (r *reaperLink) openLane() (*lane, error) {
	conn, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	if _, _, err := r.control.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(theirs.Fd())), nil); err != nil {
		conn.Close()
		if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.ENOTCONN) {
			return nil, errReaperGone
		}
		return nil, err
	}
	r.used = true
	// A mark is too large to act as a limit, and is unique on the machine.
	mark := 1<<61 | rand.Uint64()>>3
	return &lane{conn: conn, frames: frameReader{r: bufio.NewReader(conn)}, mark: mark}, nil
}

// close waits for the reaper to exit. One that never had a lane may still be
// starting, and has nothing to end, so it is killed.
func (r *reaperLink) close() error {
	r.control.Close()
	if !r.used && r.cmd.Process.Kill() == nil {
		_ = r.cmd.Wait()
		return nil
	}
	return r.cmd.Wait()
}

func socketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	fds, err := privateSocketPair()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	file, theirs := os.NewFile(uintptr(fds[0]), "lane"), os.NewFile(uintptr(fds[1]), "lane")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), theirs, nil
}

// lane is the supervisor's end of a socket that runs one command at a time.
type lane struct {
	conn   *net.UnixConn
	frames frameReader
	mark   uint64
	buf    []byte
	env    []string // as last sent
	hungUp atomic.Bool
}

// hangUp stops the lane's command. Its last output and outcome still arrive.
func (l *lane) hangUp() {
	l.hungUp.Store(true)
	_ = l.conn.CloseWrite() // fails only if the lane has closed already
}

func (l *lane) send(c *Command) (err error) {
	same := 0
	for same < min(len(l.env), len(c.Env)) && l.env[same] == c.Env[same] {
		same++
	}
	l.buf, err = appendFrame(l.buf[:0], frameRequest, &request{
		Args: c.Args, SameEnv: same, Env: c.Env[same:], Dir: c.Dir,
		Stdout: c.Stdout != nil, Stderr: c.Stderr != nil,
		Timeout: c.Timeout, MemLimit: c.MemLimit, Nice: c.Nice, Pausable: c.Pause != nil, Mark: l.mark,
	})
	if err == nil {
		l.env = append(l.env[:same], c.Env[same:]...)
		_, err = l.conn.Write(l.buf)
	}
	return err
}

// receive copies the command's output until its outcome arrives. It fails only
// if the reaper has died.
func (l *lane) receive(c *Command) (Outcome, error) {
	var writeFailure string
	for {
		kind, body, err := l.frames.next()
		if err != nil {
			return Outcome{}, err
		}
		if kind == frameOutcome {
			var outcome Outcome
			err := msgpack.Unmarshal(body, &outcome)
			if writeFailure != "" {
				outcome.Stopped, outcome.Reason = false, writeFailure
			}
			return outcome, err
		}
		if kind == frameLasting {
			defer l.forward(c.Pause)()
			continue
		}
		if writeFailure != "" {
			continue
		}
		w, name := c.Stdout, "stdout"
		if kind == frameStderr {
			w, name = c.Stderr, "stderr"
		}
		if _, err := w.Write(body); err != nil {
			writeFailure = fmt.Sprintf("cannot keep its %s: %v", name, err)
			l.hangUp()
		}
	}
}
