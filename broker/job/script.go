package job

import (
	"path"
	"slices"
	"strings"
)

// Script returns the job's own program, which travels with it: a command, or a
// first step, that is a relative path with a slash, such as "./process.sh".
// Otherwise it is "".
func (s *Spec) Script() string {
	if len(s.Steps) > 0 {
		return s.scriptOf(s.Steps[0].Command, s.Steps[0].Shell)
	}
	return s.scriptOf(s.Command, s.Shell)
}

// Scripts returns [Spec.Script], and the like programs of later steps. Those need
// not exist, since an earlier step may make them.
func (s *Spec) Scripts() []string {
	scripts := []string{s.scriptOf(s.Command, s.Shell)}
	for _, step := range s.Steps {
		scripts = append(scripts, s.scriptOf(step.Command, step.Shell))
	}
	return slices.DeleteFunc(scripts, func(script string) bool { return script == "" })
}

func (s *Spec) scriptOf(command []string, shell bool) string {
	if len(command) == 0 {
		return ""
	}
	program := command[0]
	if shell {
		program = firstWord(strings.Join(command, " "))
	}
	if program = s.FillParams(program); !strings.Contains(program, "/") || path.IsAbs(program) ||
		slices.ContainsFunc(newVocabulary(s.columns()).parse(program), func(p part) bool { return p.source != fromText }) {
		return ""
	}
	return program
}

// firstWord returns a script's program without its quotes, or "" if only the
// shell can tell. It passes over comments and assignments such as "N=1".
func firstWord(script string) string {
	script = strings.TrimSpace(script)
	for strings.HasPrefix(script, "#") {
		_, script, _ = strings.Cut(script, "\n")
		script = strings.TrimSpace(script)
	}
	var text []byte
	var quote byte
	for i := 0; i < len(script); i++ {
		switch c := script[i]; {
		case c == quote:
			quote = 0
		case quote != '\'' && (c == '$' || c == '`'), quote == 0 && strings.IndexByte("~*?[", c) >= 0:
			return ""
		case quote != 0:
			text = append(text, c)
		case c == '\'' || c == '"':
			quote = c
		case c == '\\' && i+1 < len(script):
			i++
			text = append(text, script[i])
		case strings.IndexByte(wordBreaks, c) < 0:
			text = append(text, c)
		case isAssignment(string(text)):
			return firstWord(script[i:])
		default:
			return string(text)
		}
	}
	if isAssignment(string(text)) {
		return ""
	}
	return string(text)
}

func isAssignment(text string) bool {
	name, _, found := strings.Cut(text, "=")
	return found && !strings.Contains(name, "/")
}
