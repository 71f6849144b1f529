package main

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/broker/dashboard"
)

func newUICommand() *cobra.Command {
	var (
		listen string
		open   bool
	)
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve the dashboard on this machine",
		Long: `Serve the dashboard on loopback, and print the link that opens it. The link
holds a key: whoever has it can do all that your token can, until this ends.`,
		Example: `  sinope ui --open
  sinope ui --addr alpha --token-file view-token
  ssh -t -L 7412:127.0.0.1:7412 alpha sinope ui --listen 127.0.0.1:7412`,
		Args: atMost(0),
		PreRunE: func(*cobra.Command, []string) (err error) {
			listen, err = loopbackAddr(listen)
			return err
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:0", "serve at the loopback `HOST:PORT`; 0 is any free port")
	cmd.Flags().BoolVar(&open, "open", false, "open the dashboard in the browser")
	return gridCommand(cmd, func(c *client.Client) error {
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		// This also learns the other brokers, before the first can die.
		if _, err := c.Grid(ctx); err != nil {
			return err
		}
		listener, err := net.Listen("tcp", listen)
		if err != nil {
			return badInputf("--listen: %w; choose another port, or 0 for any", err)
		}
		handler, path := dashboard.New(c)
		link := "http://" + listener.Addr().String() + path
		cmd.PrintErrln("The dashboard is at this link, which only you should have. Ctrl-C stops it.")
		fmt.Fprintln(cmd.OutOrStdout(), link)
		if open {
			cleanUp, err := openInBrowser(link)
			defer cleanUp()
			if err != nil {
				cmd.PrintErrf("sinope: --open: %v; open the link yourself\n", err)
			}
		}
		return serveUntil(ctx, listener, handler)
	})
}

// loopbackAddr completes a bare port, and refuses an address that other machines could reach.
func loopbackAddr(addr string) (string, error) {
	if !strings.Contains(addr, ":") {
		addr = ":" + addr
	}
	host, port, _ := net.SplitHostPort(addr) // a bad one has no port, which is refused below
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	parsed, err := netip.ParseAddrPort(net.JoinHostPort(host, port))
	if err != nil || !parsed.Addr().IsLoopback() {
		return "", badInputf("--listen: %q is not a port on loopback, such as 127.0.0.1:7412; "+
			"from another machine, run 'sinope ui --addr HOST' there, or use 'ssh -L'", strings.TrimPrefix(addr, ":"))
	}
	return parsed.String(), nil
}

func serveUntil(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	// A submit that is under way gets a moment to remove its files.
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

// openInBrowser hands the link over in a private file, since every user of the
// machine can read a command line.
func openInBrowser(link string) (cleanUp func(), err error) {
	dir, err := os.MkdirTemp("", "sinope-ui-")
	if err != nil {
		return func() {}, err
	}
	cleanUp = func() { _ = os.RemoveAll(dir) } // its key is dead by then
	page := filepath.Join(dir, "open.html")
	text := `<!doctype html><meta http-equiv="refresh" content="0;url=` + html.EscapeString(link) + `"><title>Sinope</title>`
	if err := os.WriteFile(page, []byte(text), 0o600); err != nil {
		return cleanUp, err
	}
	opener := exec.Command("xdg-open", page)
	if runtime.GOOS == "darwin" {
		opener = exec.Command("open", page)
	}
	if err := opener.Start(); err != nil {
		return cleanUp, err
	}
	go func() { _ = opener.Wait() }() // it may last as long as the browser
	return cleanUp, nil
}
