package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tailrace-cdc/tailrace/internal/problem"
)

const largestFile = 4 << 20

// readText reads a file that a person has saved.
func readText(flag, path string) (string, error) {
	file, err := os.Open(path)
	var data []byte
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), largestFile+1))
	}
	if err == nil && len(data) > largestFile {
		err = fmt.Errorf("%s is larger than %d MB", path, largestFile>>20)
	}
	if err != nil {
		return "", problem.New("%v", err).Fix("check --%s", flag)
	}
	return string(data), nil
}

func (s *Settings) loadFile() error {
	text, err := readText("config", s.Config)
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return problem.New("%s: %s", s.Config, strings.TrimPrefix(err.Error(), "yaml: ")).
				Fix("write one key: value per line, indent with spaces, and quote a value that starts with * or holds a colon and a space")
		}
		if err := s.loadMapping(document.Content[0], seen); err != nil {
			return err
		}
	}
}

func (s *Settings) loadMapping(mapping *yaml.Node, seen map[string]bool) error {
	if mapping.Kind != yaml.MappingNode && mapping.Tag != "!!null" {
		return problem.New("%s:%d: this is not a setting", s.Config, mapping.Line).Fix("write one key: value per line, with a space after the colon")
	}
	var problems problem.List
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		if p := s.loadSetting(key.Value, mapping.Content[i+1], seen); p != nil {
			p.Cause = fmt.Sprintf("%s:%d: %s", s.Config, key.Line, p.Cause)
			problems = append(problems, p)
		}
	}
	return problems.Err()
}

func (s *Settings) loadSetting(name string, node *yaml.Node, seen map[string]bool) *problem.Problem {
	flag := s.flags.Lookup(name)
	if flag == nil || name == "config" {
		return problem.New("%.40s is not a setting", name).Fix("%s", problem.Suggest(name, s.names(), "the keys are the names of the flags in tailrace run --help"))
	}
	if seen[name] {
		return problem.New("%s is set twice", name).Fix("keep one, with a list if it takes several values")
	}
	seen[name] = true
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode && isList(flag) && len(node.Content) > 0 {
		items = node.Content
	}
	var values []string
	for _, item := range items {
		// An empty table list would otherwise mean all tables.
		if item.Kind != yaml.ScalarNode || item.Value == "" || item.Tag == "!!null" {
			return problem.New("%s has no plain value", name).Fix("give it one, in quotes if it holds any of : # [ { *, or remove it")
		}
		values = append(values, item.Value)
	}
	if err := set(flag, values); err != nil {
		return problem.New("%s: %v", name, err).Fix("correct or remove it")
	}
	return nil
}
