package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryHelpShowsAnExampleOfRealFlags(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.Hidden {
			return
		}
		root := newRootCommand()
		var help strings.Builder
		root.SetOut(&help)
		root.SetArgs(append(strings.Fields(cmd.CommandPath())[1:], "--help"))
		if err := root.Execute(); err != nil {
			t.Fatal(err)
		}
		if _, examples, _ := strings.Cut(help.String(), "\nExamples:\n"); !strings.Contains(strings.Split(examples, "\n\n")[0], cmd.CommandPath()) {
			t.Errorf("%s --help shows no example of it", cmd.CommandPath())
		}
		checkExampleFlags(t, root, cmd.Example)
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(newRootCommand())
}

// checkExampleFlags looks at each use of sinope, as far as the shell or a task's command takes over.
func checkExampleFlags(t *testing.T, root *cobra.Command, examples string) {
	examples = regexp.MustCompile(`'[^'\n]*'|"[^"\n]*"|\\\n| -- .*`).ReplaceAllString(examples, " ")
	for _, use := range regexp.MustCompile(`\bsinope ([^|&;>)#\n]*)`).FindAllStringSubmatch(examples, -1) {
		cmd, words, err := root.Find(strings.Fields(use[1]))
		if err != nil {
			t.Errorf("the example %q: %v", use[0], err)
			continue
		}
		for _, word := range words {
			name, _, _ := strings.Cut(word, "=")
			if name, isFlag := strings.CutPrefix(name, "--"); isFlag && name != "help" && cmd.Flags().Lookup(name) == nil {
				t.Errorf("the example %q: there is no flag --%s", use[0], name)
			}
		}
	}
}
