package exec

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/proc"
)

// check runs a job's --check as its command ran, with what that printed as its
// input. What the check prints goes to the task's stderr.
func (e *Executor) check(ctx context.Context, a *attempt, script string, command proc.Command) error {
	printed, err := os.CreateTemp(e.workRoot, "stdout-")
	if err == nil {
		defer os.Remove(printed.Name())
		_, err = io.Copy(printed, a.stdout.reader())
		err = errors.Join(err, printed.Close())
	}
	if err != nil {
		return fmt.Errorf("could not run its check: %w", err)
	}
	command.Args = []string{"sh", "-c", `exec <"$1"; shift` + "\n" + script, "check", printed.Name()}
	command.Stdout = a.stderr
	a.valve.pass(ctx)
	if out := e.launch(ctx, a, command); out.Reason != "" {
		return fmt.Errorf("its check rejected the result: %s", out.Reason)
	}
	return nil
}

// sum adds an output to those that the attempt's digest will cover.
func (a *attempt) sum(f job.File, path string) error {
	content := sha256.New()
	if !f.Dir {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		if _, err := io.Copy(content, file); err != nil {
			return err
		}
	}
	a.sums = fmt.Appendf(a.sums, "%q %t %t %x\n", f.Path, f.Dir, f.Executable, content.Sum(nil))
	return nil
}

// digest sums up the outputs and stdout. It leaves out stderr, where programs
// put times and host names.
func (a *attempt) digest() error {
	all := sha256.New()
	fmt.Fprintf(all, "%d\n%s", len(a.sums), a.sums)
	_, err := io.Copy(all, a.stdout.reader())
	a.outcome.Digest, a.sums = job.Hash(all.Sum(nil)), nil
	return err
}
