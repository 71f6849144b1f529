package proc

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// socket is a non-blocking descriptor that its thread waits on directly, which
// takes fewer wake-ups than the runtime's poller does.
type socket int

func (s socket) await(events int16) {
	fds := [1]unix.PollFd{{Fd: int32(s), Events: events}}
	for {
		if _, err := unix.Poll(fds[:], -1); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

func (s socket) Read(p []byte) (int, error) {
	for {
		s.await(unix.POLLIN)
		switch n, err := unix.Read(int(s), p); {
		case n > 0:
			return n, nil
		case err == nil:
			return 0, io.EOF
		case !retryable(err):
			return 0, err
		}
	}
}

func retryable(err error) bool { return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) }
