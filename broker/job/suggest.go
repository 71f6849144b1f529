package job

import (
	"fmt"
	"slices"
	"strings"
)

// Suggest returns the known word that word is most likely a slip for, or ""
// if none is close. It ignores case, and treats "_" and " " as "-".
func Suggest(word string, known []string) string {
	word = foldKey(strings.TrimSpace(word))
	best, least := "", min(max(len(word)/3, 1), 3)+1
	for _, candidate := range known {
		if folded := foldKey(candidate); len(word) < len(folded)+least {
			if d := editDistance(word, folded); d < least && d < len(word) {
				best, least = candidate, d
			}
		}
	}
	if best != "" || len(word) < 3 {
		return best
	}
	// Half of a name, as "cpus" for "task-cpus", or a longer one, as "output" for "out".
	for _, candidate := range known {
		folded := foldKey(candidate)
		if slices.Contains(strings.Split(folded, "-"), word) || strings.HasPrefix(folded, word) ||
			len(folded) >= 3 && strings.HasPrefix(word, folded) {
			return candidate
		}
	}
	return ""
}

// foldKey makes the spellings of a name equal: "Each_Line" becomes "each-line".
func foldKey(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == ' ' {
			return '-'
		}
		return r
	}, strings.ToLower(name))
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b string) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, last, row = last, row, older
		row[0] = i + 1
		for j := range len(b) {
			change := last[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}

// advise ends a message about an unknown word: the likely one, or else all.
func advise(word string, known []string) string {
	if likely := Suggest(word, known); likely != "" {
		return fmt.Sprintf("did you mean %q?", likely)
	}
	return "choose from " + strings.Join(known, ", ")
}
