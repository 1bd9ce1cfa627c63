package config

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tailrace-cdc/tailrace/internal/problem"
)

const environmentPrefix = "TAILRACE_"

// Load fills in what the flags have left unset: from the environment, and then from the file.
func (s *Settings) Load() error {
	if err := s.loadEnvironment(); err != nil {
		return err
	}
	if s.Config != "" {
		if err := s.loadFile(); err != nil {
			return err
		}
	}
	switch {
	case s.BoundaryQuery != "" && s.SplitBy == "":
		return problem.New("--boundary-query has no column to bound").Fix("name it with --split-by")
	case s.Query != "" && (len(s.Tables.Include) != 1 || strings.ContainsAny(s.Tables.Include[0].Text, "*?")):
		return problem.New("the result of --query has no name").Fix("name its lake table with one --table")
	}
	return cmp.Or(s.checkLake(), s.checkKafka())
}

func (s *Settings) names() (names []string) {
	s.flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	return names
}

func variableFor(name string) string {
	return environmentPrefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

func (s *Settings) loadEnvironment() error {
	for _, entry := range os.Environ() {
		variable, text, _ := strings.Cut(entry, "=")
		name, ours := strings.CutPrefix(variable, environmentPrefix)
		if !ours || text == "" {
			continue
		}
		name = strings.ToLower(strings.ReplaceAll(name, "_", "-"))
		flag := s.flags.Lookup(name)
		if flag == nil {
			// Only a near miss is an error: Kubernetes sets TAILRACE_PORT and others for a service of that name.
			if nearest := problem.Nearest(name, s.names()); nearest != "" {
				return problem.New("%s is not a setting", variable).Fix("did you mean %s?", variableFor(nearest))
			}
			continue
		}
		values := []string{text}
		if v, _ := flag.Value.(value); v.whole {
			values = strings.Split(strings.TrimSpace(text), "\n")
		} else if v.list {
			values = splitList(text)
		}
		if err := set(flag, values); err != nil {
			return problem.New("%s: %v", variable, err).Fix("correct or unset it")
		}
	}
	return nil
}

// set gives a flag values, unless a source that takes precedence has.
func set(flag *pflag.Flag, values []string) (err error) {
	if flag.Changed {
		return nil
	}
	flag.Changed = true
	for _, text := range values {
		if flag.Value.Type() == "bool" {
			text = cmp.Or(map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}[strings.ToLower(text)], text)
			if flag.Value.Set(text) != nil {
				return errors.New("it must be true or false")
			}
		} else if err := flag.Value.Set(text); err != nil {
			return err
		}
	}
	return nil
}
