package job

import (
	"iter"
	"slices"
	"strings"
)

// fromHeader drops the titles and notes above a table's header.
func fromHeader(records iter.Seq2[CSVRecord, error], names []string) iter.Seq2[CSVRecord, error] {
	return func(yield func(CSVRecord, error) bool) {
		var top []CSVRecord
		flush := func() bool {
			for _, record := range top[findHeader(top, names):] {
				if !yield(record, nil) {
					return false
				}
			}
			return true
		}
		for record, err := range records {
			if err != nil || len(top) == headerWindow {
				if !yield(record, err) {
					return
				}
			} else if top = append(top, record); len(top) == headerWindow && !flush() {
				return
			}
		}
		if len(top) < headerWindow {
			flush()
		}
	}
}

// findHeader takes the first row that has the most of the names that the job
// uses. If none has any, it skips rows with only a first cell above a wider row.
func findHeader(top []CSVRecord, names []string) int {
	best, most := 0, 0
	for i, record := range top {
		count := 0
		for _, field := range record.Fields {
			if containsFold(names, field) {
				count++
			}
		}
		if count > most {
			best, most = i, count
		}
	}
	if most > 0 {
		return best
	}
	wide := slices.IndexFunc(top, func(r CSVRecord) bool {
		return filled(r.Fields[1:]) > 0 && !strings.HasPrefix(r.Fields[0], "# ")
	})
	// Above rows of one cell, a wider one is a stray comma and not a header.
	if wide < 0 || wide == len(top)-1 || len(top[wide+1].Fields) == 1 {
		return 0
	}
	return wide
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return foldKey(other) == foldKey(name) })
}
