package proc

import (
	"context"
	"log/slog"
	"os"
	"strconv"
	"syscall"
	"time"
)

// roleVariable makes the test binary play a part in a test.
const roleVariable = "PROC_TEST_ROLE"

// play is a node that runs a script, and suspends it at any input; or a task that
// takes some megabytes.
func play(role string) {
	os.Unsetenv(roleVariable)
	if role == "node" {
		s, err := NewSupervisor(slog.Default())
		if err != nil {
			panic(err)
		}
		c, pause := shell("", os.Args[1]), make(chan bool)
		c.Pause = pause
		go func() {
			if n, _ := os.Stdin.Read([]byte{0}); n > 0 {
				pause <- true
			}
		}()
		syscall.Exit(s.Run(context.Background(), c).ExitCode)
	}
	megabytes, _ := strconv.Atoi(os.Args[1])
	memory, err := syscall.Mmap(-1, 0, megabytes<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		panic(err)
	}
	for i := 0; i < len(memory); i += 4096 {
		memory[i] = 1
	}
	if role == "hold" {
		time.Sleep(time.Minute)
	}
	syscall.Exit(0)
}
