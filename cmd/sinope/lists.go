package main

import (
	"slices"
	"strings"

	"github.com/sinope-grid/sinope/broker/job"
)

// isListMark knows GNU parallel's marks: ::: before values, :::: before files of
// them, and either with + to pair the list with the one before.
func isListMark(word string) bool {
	mark := strings.TrimSuffix(word, "+")
	return mark == ":::" || mark == "::::"
}

// cutLists parts a command from the lists that follow it.
func cutLists(words []string) (command []string, lists []job.List) {
	first := slices.IndexFunc(words, isListMark)
	if first < 0 {
		return words, nil
	}
	files, linked := false, false
	for _, word := range words[first:] {
		switch last := len(lists) - 1; {
		case isListMark(word):
			files, linked = strings.HasPrefix(word, "::::"), strings.HasSuffix(word, "+")
			lists = append(lists, job.List{Linked: linked})
		case !files:
			lists[last].Values = append(lists[last].Values, word)
		case lists[last].File == "":
			lists[last].File = word
		default:
			lists = append(lists, job.List{File: word, Linked: linked})
		}
	}
	return words[:first], lists
}

// standTogether reports whether line has words with nothing between them. If it
// has not, a flag was taken out of them, as -k would be from "gzip -k ::: a".
func standTogether(words, line []string) bool {
	for rest := line; len(rest) >= len(words); rest = rest[1:] {
		if slices.Equal(rest[:len(words)], words) {
			return true
		}
	}
	return false
}
