package proc

import (
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func ownExecutable() (string, error) { return os.Executable() }

func taskAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func privatePipe() ([2]int, error) {
	return closedOnExec(func() (fds [2]int, err error) {
		err = unix.Pipe(fds[:])
		return fds, err
	})
}

func privateSocketPair() ([2]int, error) {
	return closedOnExec(func() ([2]int, error) { return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0) })
}

// closedOnExec holds off forks until the new descriptors have their flag.
func closedOnExec(open func() ([2]int, error)) ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := open()
	if err == nil {
		unix.CloseOnExec(fds[0])
		unix.CloseOnExec(fds[1])
	}
	return fds, err
}

// openExitFD returns -1, so exits are polled for: macOS has no descriptor of a
// process that poll accepts.
func openExitFD(int) int { return -1 }

// quietly saves nothing, since macOS takes system calls only through its library.
func quietly(s stream) io.ReadWriter { return s }
