package proc

import (
	"io"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// quiet reads and writes a non-blocking descriptor without telling the runtime.
// A node is idle while its short tasks run, and the first system call that the
// runtime hears of after that wakes its monitor thread.
type quiet struct{ raw syscall.RawConn }

func quietly(s stream) io.ReadWriter {
	raw, err := s.SyscallConn()
	if err != nil {
		return s
	}
	return quiet{raw}
}

func (q quiet) Read(p []byte) (int, error) {
	n, err := transfer(q.raw.Read, unix.SYS_READ, p)
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (q quiet) Write(p []byte) (sent int, err error) {
	for n := 0; sent < len(p) && err == nil; sent += n {
		n, err = transfer(q.raw.Write, unix.SYS_WRITE, p[sent:])
	}
	return sent, err
}

// transfer makes one read or write, for which whenReady waits in the runtime's poller.
func transfer(whenReady func(func(fd uintptr) bool) error, trap uintptr, p []byte) (int, error) {
	var n uintptr
	var errno unix.Errno
	err := whenReady(func(fd uintptr) bool {
		for errno = unix.EINTR; errno == unix.EINTR; {
			n, _, errno = unix.RawSyscall(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
		}
		return errno != unix.EAGAIN
	})
	switch {
	case err != nil:
		return 0, err
	case errno != 0:
		return 0, errno
	}
	return int(n), nil
}
