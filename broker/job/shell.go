package job

import (
	"fmt"
	"strings"
)

const (
	// maxNesting bounds the quotes and brackets that are open at one place.
	maxNesting = 64
	// maxBackticks is lower, since each level doubles a value's backslashes.
	maxBackticks = 3
	// wordBreaks are the characters that end a word outside quotes.
	wordBreaks = " \t\n;&|<>()"
)

// scope is a stretch of a script with its own rules for quoting.
type scope struct {
	syntax syntax
	end    string // the text that closes it; a whole line for a here-document
}

// shellScanner follows a POSIX shell through a script, far enough to know
// which quotes are open at each placeholder.
type shellScanner struct {
	script  string
	at      int
	scopes  []scope
	pending []scope // here-documents that begin at the next line
}

// setQuoting gives each placeholder of a script the quoting for its place. One
// in a comment or after a backslash becomes plain text.
func setQuoting(script string, w word) error {
	s := shellScanner{script: script, scopes: []scope{{syntax: bare}}}
	start := 0
	for i := range w {
		p := &w[i]
		for s.at < start && len(s.scopes) <= maxNesting {
			s.step()
		}
		end := start + len(p.text)
		if p.source != fromText {
			if p.quoting = s.quoting(end); s.at > start || p.quoting.within == comment {
				*p = part{text: p.text}
			} else {
				s.at = end
			}
		}
		if len(s.scopes) > maxNesting || len(p.quoting.backticks) > maxBackticks {
			return fmt.Errorf("it nests deeper than the limit of %d quotes and brackets, or %d backticks; put it in a script",
				maxNesting, maxBackticks)
		}
		start = end
	}
	return nil
}

// quoting describes the place from s.at to end.
func (s *shellScanner) quoting(end int) quoting {
	q := quoting{within: s.scopes[len(s.scopes)-1].syntax}
	for i, sc := range s.scopes {
		switch {
		case sc.syntax == hereText || sc.syntax == hereLiteral:
			q.terminator = sc.end
		case sc.end == "`" && s.scopes[i-1].syntax == doubleQuotes:
			q.backticks = append(q.backticks, "\\$`\"")
		case sc.end == "`":
			q.backticks = append(q.backticks, "\\$`")
		}
	}
	name := s.at
	for name > 0 && isNameByte(s.script[name-1]) {
		name--
	}
	redirected := end < len(s.script) && (s.script[end] == '<' || s.script[end] == '>')
	q.glued = name > 0 && s.script[name-1] == '$' || redirected && q.within == bare
	return q
}

func (s *shellScanner) take(text string) bool {
	found := text != "" && strings.HasPrefix(s.script[s.at:], text)
	if found {
		s.at += len(text)
	}
	return found
}

func (s *shellScanner) open(within syntax, end string) {
	s.scopes = append(s.scopes, scope{within, end})
}
func (s *shellScanner) close() { s.scopes = s.scopes[:len(s.scopes)-1] }

// step moves past one character or operator.
func (s *shellScanner) step() {
	top := s.scopes[len(s.scopes)-1]
	here := top.syntax == hereText || top.syntax == hereLiteral
	switch {
	case here && s.script[s.at-1] == '\n' && s.takeLine(top.end):
		s.close()
	case top.syntax == comment && s.script[s.at] == '\n':
		s.close()
	case !here && s.take(top.end):
		s.close()
	case top.syntax == singleQuotes || top.syntax == hereLiteral || top.syntax == comment:
		s.at++
	case s.take(`\`):
		s.at++
	case s.take("$(("):
		s.open(arithmetic, "))")
	case s.take("$("):
		s.open(bare, ")")
	case s.take("`"):
		s.open(bare, "`")
	case top.syntax == arithmetic && s.take("("):
		s.open(arithmetic, ")")
	case top.syntax == bare:
		s.stepBare()
	default:
		s.at++
	}
}

func (s *shellScanner) stepBare() {
	wordStart := s.at == 0 || strings.IndexByte(" \t\n;&|(", s.script[s.at-1]) >= 0
	switch {
	case s.take("'"):
		s.open(singleQuotes, "'")
	case s.take(`"`):
		s.open(doubleQuotes, `"`)
	case s.take("("):
		s.open(bare, ")")
	case wordStart && s.take("#"):
		s.open(comment, "")
	case s.take("<<<"):
	case s.take("<<-"), s.take("<<"):
		s.takeTerminator()
	case s.take("\n"):
		for i := len(s.pending) - 1; i >= 0; i-- {
			s.scopes = append(s.scopes, s.pending[i])
		}
		s.pending = nil
	default:
		s.at++
	}
}

// takeTerminator reads the word after <<.
func (s *shellScanner) takeTerminator() {
	rest := strings.TrimLeft(s.script[s.at:], " \t")
	typed := rest
	if i := strings.IndexAny(rest, wordBreaks); i >= 0 {
		typed = rest[:i]
	}
	s.at = len(s.script) - len(rest) + len(typed)
	document := scope{hereText, strings.Trim(typed, `'"\`)}
	if document.end != typed {
		document.syntax = hereLiteral
	}
	s.pending = append(s.pending, document)
}

// takeLine moves past the line that begins here, if it is text.
func (s *shellScanner) takeLine(text string) bool {
	l, _, _ := strings.Cut(s.script[s.at:], "\n")
	return strings.TrimLeft(l, "\t") == text && s.take(l+"\n")
}
