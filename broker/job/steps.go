package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// stepTemplate makes one step of each task.
type stepTemplate struct {
	name string
	*Template
}

// label calls step i, from 0, by its name or else its number.
func (s Step) label(i int) string { return "step " + cmp.Or(s.Name, strconv.Itoa(i+1)) }

func (s *Spec) validateSteps() error {
	if len(s.Steps) > 0 && len(s.Command) > 0 {
		return errorIn("steps", "the job already has a command; make that one of the steps")
	}
	for i, step := range s.Steps {
		switch {
		case len(step.Command) == 0 || strings.TrimSpace(step.Command[0]) == "":
			return errorIn("steps", "%s has no command", step.label(i))
		case len(step.Name) > maxName || strings.ContainsAny(step.Name, "\x00\n"):
			return errorIn("steps", "the name of step %d is not one line of at most %d bytes", i+1, maxName)
		case step.Name != "" && slices.ContainsFunc(s.Steps[:i], func(other Step) bool { return other.Name == step.Name }):
			return errorIn("steps", "two are called %.40q; give each a name of its own", step.Name)
		}
	}
	return nil
}

func (t *Template) compileSteps(steps []Step, names vocabulary) error {
	for i, step := range steps {
		compiled, err := t.withCommand(step.Command, step.Shell, names)
		if err != nil {
			return fmt.Errorf("%s: %w", step.label(i), err)
		}
		t.steps = append(t.steps, stepTemplate{step.Name, compiled})
	}
	return nil
}

// stepList reads the steps of a job file. Each is a command, or a map that has one.
func stepList(field *[]Step) fileField {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.SequenceNode {
			return errors.New(`it must be a list, with "- " before each step`)
		}
		*field = make([]Step, len(node.Content))
		for i, item := range node.Content {
			if err := (*field)[i].read(resolve(item)); err != nil {
				return err
			}
		}
		return nil
	}
}

func (s *Step) read(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		s.Shell = node.Kind != yaml.SequenceNode
		return several(&s.Command, asText)(node)
	}
	if len(node.Content) > 0 && strings.Contains(node.Content[0].Value, " ") {
		return errorAt(node.Line, `YAML reads this step as a map; put quotes around a command that holds ": "`)
	}
	given, err := readFields(node, map[string]fileField{
		"name": single(&s.Name, asText), "command": several(&s.Command, asText), "shell": single(&s.Shell, parseBool),
	})
	if err != nil {
		return err
	}
	return given.settleShell(&s.Shell)
}
