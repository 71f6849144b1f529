package job_test

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sinope-grid/sinope/broker/job"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]string{
		"90s": "1m30s", "1.5h": "1h30m", "1,5 h": "1h30m", " 2 min ": "2m", "2d": "2d", "1h30m": "1h30m", "0": "0s",
		"1 hour, 30 Minutes": "1h30m", "01:30:00": "1h30m", "1-12:00:00": "1d12h", "1-12": "1d12h", "0-1:30": "1h30m",
		"250ms": "250ms", "1.23456s": "1.23s", "59.99s": "1m", "0,125s": "125ms", "36:00:00": "1d12h",
	} {
		d, err := job.ParseDuration(text)
		if err != nil || d.String() != want {
			t.Errorf("%q: got %v, %v; want %s", text, d, err, want)
		}
	}
	for text, want := range map[string]string{
		"30": "write 30s, 30m or 30h", "01:30": "01h30m or 01m30s", "1,500s": "1500 or 1.500", "-1s": "negative", "": "not a duration",
		"1h30": "not a duration", "1:75:00": "not a duration", "1e3s": "not a duration", "999999d": "limit", "2 months": "not a duration",
	} {
		_, err := job.ParseDuration(text)
		refused(t, text, err, want)
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]job.Size{"2G": 2 << 30, "512MiB": 512 << 20, "1,5 g": 3 << 29, "1GB": 1e9, "4Ki": 4096, "12B": 12, "0": 0} {
		if size, err := job.ParseSize(text); err != nil || size != want {
			t.Errorf("%q: got %d, %v; want %d", text, size, err, want)
		}
	}
	for text, want := range map[string]string{"100": "100M or 100G", "G": "not a size", "-1G": "not a size", "2X": "not a size", "9000P": "limit"} {
		_, err := job.ParseSize(text)
		refused(t, text, err, want)
	}
	equal(t, "sizes", list{job.Size(512).String(), job.Size(3 << 29).String(), job.Size(1<<20 - 1).String()}, list{"512B", "1.5GiB", "1MiB"})
}

func TestPrintedUnitsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64Range(1, 1<<60).Draw(t, "n")
		d, err := job.ParseDuration(job.Duration(n).String())
		if err != nil || math.Abs(float64(d)/float64(n)-1) > 0.03 {
			t.Fatalf("%v came back as %d, %v", job.Duration(n), d, err)
		}
		size, err := job.ParseSize(job.Size(n).String())
		if err != nil || math.Abs(float64(size)/float64(n)-1) > 0.05 {
			t.Fatalf("%v came back as %d, %v", job.Size(n), size, err)
		}
	})
}

func TestParseDeadline(t *testing.T) {
	for want, texts := range map[string]list{
		"2027-03-01 12:45:00": {"45m", "+45m", "in 45 minutes", "now+00:45:00", "12:45", "0-00:45:00"},
		"2027-03-01 18:00:00": {"18:00", "18:00:00", "6pm", "6 p.m.", "6:00 PM", "today 18:00", "17:00Z", "17:00 UTC", "18:00 CET"},
		"2027-03-02 09:00:00": {"9:00", "9am", "tomorrow 09:00", "Tuesday at 9am", "9am tomorrow"},
		"2027-03-02 00:00:00": {"12am", "24:00", "midnight"},
		"2027-03-02 12:00:00": {"tomorrow noon", "tomorrow at noon"},
		"2027-03-04 23:59:59": {"2027-03-04", "2027/3/4", "4 March 2027", "Mar 4th, 2027", "04-Mar-2027", "4.3.2027", "4 March", "thursday"},
		"2027-03-25 18:00:00": {
			"2027-03-25T17:00:00Z", "2027-03-25T18:00:00.000+01:00", "2027-03-25t12:00-0500", "2027-03-25 18:00", "25/03/2027 18:00",
			"3/25/2027 6:00:00 PM", "Thu, 25 Mar 2027 17:00:00 GMT", "Thu Mar 25 18:00:00 2027", "2027-03-25 19:00 UTC+2",
			"Thu Mar 25 17:00:00 UTC 2027", "Thu Mar 25 06:00:00 PM CET 2027", "Thu Mar 25 20:00:00 +03 2027",
		},
		"2028-01-05 23:59:59": {"5 January"},
	} {
		for _, text := range texts {
			at, err := job.ParseDeadline(text, now())
			if got := at.Std().In(now().Location()).Format(time.DateTime); err != nil || got != want {
				t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
			}
		}
	}
	for text, want := range map[string]string{
		"03/04/2027": "3 April or 4 March", "30": "no unit", "25/03/27": "four digits", "3-4": "four digits", "2027-02-30": "does not exist",
		"25:00": "does not exist", "18:00 IST": "offset", "soon": "not a duration, a time or a date", "": "not a duration",
		"Monday 4 March 2027": "is a Thursday", "tomorrow 4 March": "two days", "20270304": "write 2027-03-04",
	} {
		_, err := job.ParseDeadline(text, now())
		refused(t, text, err, want)
	}
}

func TestSuggest(t *testing.T) {
	known := list{"command", "commands", "each", "each-line", "in", "out", "task-cpus", "timeout"}
	for word, want := range map[string]string{
		"comand": "command", "Each_Lines": "each-line", "tiemout": "timeout", "cpus": "task-cpus", "output": "out", "colour": "", "x": "",
	} {
		equal(t, word, job.Suggest(word, known), want)
	}
}

func TestArray(t *testing.T) {
	for text, want := range map[string]list{
		"0-3": {"0", "1", "2", "3"}, "0-25:10": {"0", "10", "20"}, "1, 3,5-6": {"1", "3", "5", "6"}, "098-100": {"098", "099", "100"}, "1..2": {"1", "2"},
	} {
		equal(t, text, values(t, &job.Spec{Array: text}, ""), want)
	}
	for text, want := range map[string]string{
		"5-1": "backwards", "1-5:0": "step of 0", "1,,2": "not a number", "1-9%2": "--max-running 2", "1:5": "not a number",
		"0-10000000": "10,000,000", "0-9223372036854775807": "10,000,000",
	} {
		_, err := job.ParseArray(text)
		refused(t, text, err, want)
	}
}

func FuzzUnits(f *testing.F) {
	for _, seed := range (list{"1.5h", "1-12:00:00", "2G", "4 March 2027 6pm", "2027-03-25T18:00:00+01:00", "001-100:3,7"}) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, _ := job.ParseDuration(text)
		size, _ := job.ParseSize(text)
		at, _ := job.ParseDeadline(text, now())
		if d < 0 || size < 0 || at < 0 {
			t.Errorf("negative: %d, %d, %d", d, size, at)
		}
		if array, err := job.ParseArray(text); err == nil && (array.Len() > job.MaxTasks || len(array.Row(array.Len()-1).Values) != 1) {
			t.Errorf("an array of %d", array.Len())
		}
	})
}
