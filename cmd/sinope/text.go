package main

import (
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/sinope-grid/sinope/broker/job"
)

// printable spells out whatever in text could steer a terminal or break a line.
func printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(text[:size])
		} else {
			out.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

// printableLines is printable, but keeps line ends and tabs.
func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		cells := strings.Split(line, "\t")
		for k, cell := range cells {
			cells[k] = printable(cell)
		}
		lines[i] = strings.Join(cells, "\t")
	}
	return strings.Join(lines, "\n")
}

// wrapped writes text after a label, in lines that fit room and hang below the
// label's end. It breaks no word, so that a path can be copied.
func wrapped(label, text string, room int) string {
	var out strings.Builder
	out.WriteString(label)
	indent := textWidth(label)
	at := indent
	for i, word := range strings.Split(printable(text), " ") {
		if i > 0 && at+1+textWidth(word) > room {
			out.WriteString("\n" + strings.Repeat(" ", indent))
			at = indent
		} else if i > 0 {
			out.WriteByte(' ')
			at++
		}
		out.WriteString(word)
		at += textWidth(word)
	}
	return out.String() + "\n"
}

// elapsed writes the time from start to end, or until now if there is no end yet.
func elapsed(start, end job.Time) string {
	if start == 0 {
		return ""
	}
	if end == 0 {
		end = job.TimeOf(time.Now())
	}
	return max(0, end.Sub(start)).String()
}

func runeWidth(r rune) int {
	if r < unicode.MaxASCII {
		return 1
	}
	if unicode.In(r, unicode.Mn, unicode.Me) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

func textWidth(text string) (cells int) {
	for _, r := range text {
		cells += runeWidth(r)
	}
	return cells
}

// shortened cuts text to fit room, and marks the cut.
func shortened(text string, room int) string {
	if textWidth(text) <= room {
		return text
	}
	for i, r := range text {
		if room -= runeWidth(r); room < 1 {
			return text[:i] + "…"
		}
	}
	return text
}

// shortenedInFront is shortened, but keeps the end.
func shortenedInFront(text string, room int) string {
	over := textWidth(text) - room
	if over <= 0 {
		return text
	}
	for i, r := range text {
		if over < 0 { // the mark takes a cell too
			return "…" + text[i:]
		}
		over -= runeWidth(r)
	}
	return "…"
}
