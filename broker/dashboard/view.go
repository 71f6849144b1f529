package dashboard

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/sinope-grid/sinope/broker/client"
)

// A page gathers what one address shows.
type page func(*http.Request) (view, error)

// pace is how many seconds the browser lets pass before it asks for a view again.
type pace int

const (
	once    pace = 0
	live    pace = 1
	settled pace = 4
)

// view is a page or a panel, as the script gets it.
type view struct {
	Title string `json:"title,omitempty"`
	HTML  string `json:"html"`
	Pace  pace   `json:"pace_s"`
	// Next is the address to ask from now on, if that changes.
	Next string `json:"next,omitempty"`
	// Trouble says that the grid is out of reach, so that what is on the screen had better stay.
	Trouble  string `json:"trouble,omitempty"`
	ReadOnly bool   `json:"read_only"`

	template string
	data     any
}

// problem takes the place of a page that cannot be shown.
type problem struct{ Heading, Cause, Advice, Link, LinkText string }

func (s *server) show(p page) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v, err := p(r)
		if err != nil {
			v = explain(err)
		}
		var html strings.Builder
		if err := s.templates.ExecuteTemplate(&html, v.template, v.data); err != nil {
			writeJSON(w, http.StatusInternalServerError, outcome{Error: err.Error()})
			return
		}
		v.HTML, v.ReadOnly = html.String(), s.grid.ReadOnly()
		writeJSON(w, http.StatusOK, v)
	})
}

func explain(err error) view {
	p, trouble := problem{Cause: sentence(err.Error())}, ""
	switch {
	case errors.Is(err, client.ErrUnreachable):
		p.Heading = "The grid does not answer"
		p.Advice = "More than half of its voters must be up. Start their nodes again, and this page comes back by itself."
		trouble = p.Heading + ", so this is how it last stood. " + p.Cause + " " + p.Advice
	case errors.Is(err, client.ErrRefused):
		p.Heading = "The grid refuses the token"
		p.Advice = "It may have been rotated. Start 'sinope ui' again with what 'sinope token' prints on a node."
	case errors.Is(err, client.ErrNotFound), errors.Is(err, client.ErrInvalid):
		p.Heading, p.Link, p.LinkText = "Not found", "/jobs", "See the jobs"
	default:
		p.Heading, p.Advice = "Something went wrong", "This page keeps trying. If the error stays, read the leader's log."
	}
	return view{Title: p.Heading, Pace: live, Trouble: trouble, template: "problem", data: p}
}

func noPage(*http.Request) (view, error) {
	return missing("No such page", "The dashboard has nothing at this address.", "/", "See the grid"), nil
}

func missing(heading, cause, link, linkText string) view {
	return view{Title: heading, Pace: settled, template: "problem", data: problem{Heading: heading, Cause: cause, Link: link, LinkText: linkText}}
}

func writeJSON[T view | outcome](w http.ResponseWriter, status int, answer T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // the browser has gone
}

// badInput is an error in what the browser sent.
type badInput struct{ error }

func (badInput) Is(target error) bool { return target == client.ErrInvalid }

func badInputf(format string, args ...any) error { return badInput{fmt.Errorf(format, args...)} }

// pathNumber reads the number of a job, task or round from the address.
func pathNumber(r *http.Request, name string) (int, error) {
	text := r.PathValue(name)
	if name == "job" && text == "last" && r.Method == http.MethodGet {
		return client.Last, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, badInputf("%.40q is not the number of a %s", text, name)
	}
	return n, nil
}

// queryNumber takes for 0 whatever is not a positive number.
func queryNumber(r *http.Request, name string) int {
	n, err := strconv.Atoi(r.URL.Query().Get(name))
	if err != nil {
		return 0
	}
	return max(n, 0)
}

// amended returns the request's query with the values of some names replaced, or removed if "".
func amended(r *http.Request, pairs ...string) string {
	query := r.URL.Query()
	for i := 0; i < len(pairs); i += 2 {
		if query.Del(pairs[i]); pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return "?" + query.Encode()
}

func nodeLink(id string) string { return "/nodes/" + url.PathEscape(id) }
