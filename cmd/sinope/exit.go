package main

import "fmt"

// The exit codes, as docs/reference.md lists them.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitLate        = 4
)

// exitError is an error that chooses the exit code.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string { return e.err.Error() }
func (e *exitError) Unwrap() error { return e.err }

// badInput marks err as the fault of a flag or a file.
func badInput(err error) error { return &exitError{exitUsage, err} }

func badInputf(format string, args ...any) error { return badInput(fmt.Errorf(format, args...)) }
