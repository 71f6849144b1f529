package job

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
)

// line is a line of a file, without its end. Numbers count from 1.
type line struct {
	number int
	text   string
}

// lines splits r at each end byte, and fails on a line of over limit bytes.
func lines(r io.Reader, end byte, limit Size) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		scanner := bufio.NewScanner(r)
		scanner.Buffer(make([]byte, readBuffer), int(limit)+1)
		scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
			if i := bytes.IndexByte(data, end); i >= 0 {
				return i + 1, data[:i], nil
			}
			if atEOF && len(data) > 0 {
				return len(data), data, nil
			}
			return 0, nil, nil
		})
		number := 1
		for ; scanner.Scan(); number++ {
			if !yield(line{number, scanner.Text()}, nil) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(line{}, errorAt(number, "the line is longer than the limit of %v", limit))
		} else if err != nil {
			yield(line{}, err)
		}
	}
}

// lineError is a fault at a line of a file whose name is not known yet.
type lineError struct {
	line int
	err  error
}

func errorAt(line int, format string, args ...any) error {
	return &lineError{line, fmt.Errorf(format, args...)}
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }
func (e *lineError) Unwrap() error { return e.err }

// inFile puts a file's name, and the line if there is one, in front of err.
func inFile(name string, err error) error {
	if at, ok := errors.AsType[*lineError](err); ok {
		return fmt.Errorf("%s:%d: %w", name, at.line, at.err)
	}
	return fmt.Errorf("%s: %w", name, withoutPath(err))
}
