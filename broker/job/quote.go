package job

import (
	"fmt"
	"strings"
)

// quoting says how a value is written so that the shell reads it back unchanged.
// The zero quoting is for text that no shell reads.
type quoting struct {
	within syntax
	// glued is set where a bare value would join its neighbour: after $name, or
	// before > and <, where a number is a file descriptor.
	glued bool
	// backticks has an entry for each enclosing `…`, innermost last: the
	// characters that it takes a backslash from.
	backticks []string
	// terminator ends the enclosing here-document.
	terminator string
}

// syntax is a kind of shell text.
type syntax uint8

const (
	noShell syntax = iota
	bare
	singleQuotes
	doubleQuotes
	arithmetic
	hereText    // a here-document in which $ and ` are special
	hereLiteral // one whose terminator was quoted
	comment
)

// admits reports a value that no quoting could make safe here.
func (q *quoting) admits(value string) error {
	switch {
	case q.within == arithmetic && !isPlain(value):
		return fmt.Errorf("%.40q is not a number, so it cannot go inside $(( ))", value)
	case q.terminator != "" && (strings.Contains(value, "\n") || strings.TrimLeft(value, "\t") == q.terminator):
		return fmt.Errorf("%.40q could end the here-document that it goes in; pass it through a variable", value)
	}
	return nil
}

func (q *quoting) quote(value string) string {
	switch q.within {
	case bare:
		if q.glued || !isPlain(value) {
			value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
		}
	case singleQuotes:
		value = strings.ReplaceAll(value, "'", `'\''`)
	case doubleQuotes:
		if value = escape(value, "\\$`\""); q.glued {
			value = `""` + value
		}
	case hereText:
		if value = escape(value, "\\$`"); q.glued {
			value = "$(:)" + value
		}
	}
	for i := len(q.backticks) - 1; i >= 0; i-- {
		value = escape(value, q.backticks[i])
	}
	return value
}

// isPlain reports whether s means itself to a shell, without quotes.
func isPlain(s string) bool {
	for i := range len(s) {
		if c := s[i]; !isNameByte(c) && c != '.' && c != '/' && c != '-' && c != '+' {
			return false
		}
	}
	return s != ""
}

func isNameByte(c byte) bool {
	return c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// escape works on bytes, since a file's name need not be UTF-8.
func escape(s, special string) string {
	if !strings.ContainsAny(s, special) {
		return s
	}
	var escaped strings.Builder
	for i := range len(s) {
		if strings.IndexByte(special, s[i]) >= 0 {
			escaped.WriteByte('\\')
		}
		escaped.WriteByte(s[i])
	}
	return escaped.String()
}
