package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/broker/job"
)

// pipeWaitMillis is how long a pipe that nothing asked for has to prove that it
// is meant. Under ssh or a test harness stdin is a pipe that never speaks.
const pipeWaitMillis = 50

// prepareWithPipe makes a task of each line that is piped in. If there is no
// pipe, or nothing in one that the job did not ask for, the command runs once.
func prepareWithPipe(spec job.Spec, stdin *os.File, stderr io.Writer, asked bool) (*client.Prepared, error) {
	info, err := stdin.Stat()
	if err != nil || info.Mode()&fs.ModeNamedPipe == 0 && !info.Mode().IsRegular() {
		return client.Prepare(spec, nil)
	}
	placeholder := regexp.MustCompile(`\{(\.|/|//|/\.)?\}`)
	asked = asked || spec.NUL || slices.ContainsFunc(slices.Concat(spec.Command, spec.In, spec.Out), placeholder.MatchString)
	if !asked && !hasSpoken(stdin) {
		fmt.Fprintln(stderr, "sinope: standard input is silent, so the command runs once; to wait for lines, add {} or --each-line -")
		return client.Prepare(spec, nil)
	}
	piped := spec
	piped.EachLine = "-"
	prepared, err := client.Prepare(piped, stdin)
	if errors.Is(err, job.ErrNoTasks) && !asked {
		return client.Prepare(spec, nil)
	}
	return prepared, err
}

// hasSpoken reports whether data or the end has come, or comes very soon.
func hasSpoken(pipe *os.File) bool {
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(pipe.Fd()), Events: unix.POLLIN}}, pipeWaitMillis)
		if !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}
