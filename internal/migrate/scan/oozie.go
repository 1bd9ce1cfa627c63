package scan

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/hadoop"
)

// Action is one of Oozie's that runs Sqoop, as its workflow spells it. It may hold secrets.
type Action struct {
	Name  string `xml:"name,attr"`
	Cred  string `xml:"cred,attr"`
	Sqoop *struct {
		Tracker    string     `xml:"job-tracker"`
		NameNode   string     `xml:"name-node"`
		Command    string     `xml:"command"`
		Args       []string   `xml:"arg"`
		Files      []string   `xml:"file"`
		Prepare    *Markup    `xml:"prepare"`
		Properties []property `xml:"configuration>property"`
	} `xml:"sqoop"`
	Shell *struct {
		Exec      string   `xml:"exec"`
		Arguments []string `xml:"argument"`
	} `xml:"shell"`
	OK struct {
		To string `xml:"to,attr"`
	} `xml:"ok"`
	Error struct {
		To string `xml:"to,attr"`
	} `xml:"error"`
}

// Markup is what an element holds.
type Markup struct {
	XML string `xml:",innerxml"`
}

type property struct {
	Name  string `xml:"name"`
	Value string `xml:"value"`
}

var (
	expression = regexp.MustCompile(`\$\{[^}]*}`)
	// oozieWord keeps an expression whole, since Oozie fills those in before it splits.
	oozieWord = regexp.MustCompile(`(?:\$\{[^}]*}|\S)+`)
	frequency = regexp.MustCompile(`<(?:\w+:)?coordinator-app[^>]*\sfrequency\s*=\s*["']([^"']+)`)
)

// Words returns the action's arguments, with its expressions as they stand.
func (a *Action) Words() (words []string) {
	words = oozieWord.FindAllString(a.Sqoop.Command, -1)
	for _, word := range a.Sqoop.Args {
		words = append(words, strings.TrimSpace(word))
	}
	if len(words) > 0 && words[0] == "sqoop" {
		return words[1:]
	}
	return words
}

// SplitsAsShell reports that quotes count in the action's command.
func (a *Action) SplitsAsShell() bool {
	return slices.Contains(a.Sqoop.Properties, property{"oozie.action.sqoop.shellsplitter", "true"})
}

// beside returns the scanned files with an ending that are in a file's directory, or the one above, nearest last.
func (s *scanner) beside(path, ending string) (found []string) {
	for _, dir := range []string{filepath.Dir(filepath.Dir(path)), filepath.Dir(path)} {
		found = append(found, slices.DeleteFunc(slices.Clone(s.paths), func(other string) bool { return filepath.Dir(other) != dir || !strings.HasSuffix(other, ending) })...)
	}
	return found
}

func (s *scanner) scanOozie(from origin, path, text string) {
	if !strings.Contains(text, "workflow-app") {
		return
	}
	values := hadoop.Settings{}
	for _, file := range s.beside(path, ".properties") {
		text, _ := read(file) // its own scan lists that
		maps.Copy(values, hadoop.ReadProperties(text))
	}
	fill := func(text string) string {
		values[""] = text
		return expression.ReplaceAllStringFunc(values.Get(""), unknown)
	}
	for _, file := range s.beside(path, ".xml") {
		text, _ := read(file)
		if match := frequency.FindStringSubmatch(text); match != nil {
			values[""] = match[1]
			from.Schedule = strings.TrimSuffix(strings.TrimPrefix(values.Get(""), "${coord:"), "}")
		}
	}
	from.Owner = cmp.Or(values["user.name"], from.Owner)
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = hadoop.CharsetReader
	for {
		token, err := decoder.Token()
		line, _ := decoder.InputPos()
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == "parameters" {
			var defaults struct {
				Properties []property `xml:"property"`
			}
			err = decoder.DecodeElement(&defaults, &start)
			for _, p := range defaults.Properties {
				values[p.Name] = cmp.Or(values[p.Name], p.Value)
			}
		} else if ok && start.Name.Local == "action" {
			action := new(Action)
			if err = decoder.DecodeElement(action, &start); err == nil {
				end, _ := decoder.InputPos()
				s.scanAction(from, Place{path, line}, action, fill)
				s.cover(path, line, end)
			}
		}
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			line, _ = decoder.InputPos()
			s.fail(from, Place{path, line}, "the workflow does not parse from here on")
			return
		}
	}
}

func (s *scanner) scanAction(from origin, at Place, action *Action, fill func(string) string) {
	sh := s.newShell(from, at.File)
	sh.fixedLine = at.Line
	switch {
	case action.Shell != nil:
		words := []string{Quote(fill(action.Shell.Exec))}
		for _, word := range action.Shell.Arguments {
			words = append(words, Quote(fill(word)))
		}
		sh.runText(strings.Join(words, " "), at)
	case action.Sqoop != nil && action.SplitsAsShell():
		sh.from.Action = action
		sh.runText("sqoop "+strings.TrimPrefix(strings.Join(strings.Fields(fill(action.Sqoop.Command)), " "), "sqoop "), at)
	case action.Sqoop != nil:
		var words []string
		for _, word := range action.Words() {
			if filled := fill(word); len(action.Sqoop.Args) > 0 {
				words = append(words, filled)
			} else {
				words = append(words, strings.Fields(filled)...)
			}
		}
		from.Action = action
		s.call(from, at, filepath.Dir(at.File), words)
	}
}

// Quote returns a word as a shell takes it.
func Quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
