package args

import (
	"maps"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// Command is one use of a tool.
type Command struct {
	Tool string `json:"tool"`
	// Flags holds the given ones by their long names. Those that take no value have an empty one.
	Flags map[string]string `json:"flags"`
	// Properties holds those of -D and -fs, and Settings the files of -conf.
	Properties map[string]string `json:"properties,omitempty"`
	Settings   []string          `json:"settings,omitempty"`
	// Extra holds what follows --.
	Extra []string `json:"extra,omitempty"`
}

// Has reports whether any of some flags was given.
func (c Command) Has(flags ...string) bool { return c.First(flags...) != "" }

// First returns the first of some flags that was given, or "".
func (c Command) First(flags ...string) string {
	for _, flag := range flags {
		if _, given := c.Flags[flag]; given {
			return flag
		}
	}
	return ""
}

// Or returns a flag's value, or else another.
func (c Command) Or(flag, otherwise string) string {
	if c.Has(flag) {
		return c.Flags[flag]
	}
	return otherwise
}

// List returns the values that commas separate in a flag.
func (c Command) List(flag string) (values []string) {
	for value := range strings.SplitSeq(c.Flags[flag], ",") {
		if value = strings.TrimSpace(value); value != "" {
			values = append(values, value)
		}
	}
	return values
}

// ExtraFlag returns the value of one that follows --.
func (c Command) ExtraFlag(name string) (value string, given bool) {
	for i, word := range c.Extra {
		spelt, value, joined := strings.Cut(strings.TrimLeft(word, "-"), "=")
		if spelt == name && word != spelt && joined {
			return value, true
		} else if spelt == name && word != spelt && i+1 < len(c.Extra) {
			return c.Extra[i+1], true
		}
	}
	return "", false
}

// With returns the command with another's flags and properties in place of its own.
func (c Command) With(other Command) Command {
	merged := Command{c.Tool, map[string]string{}, map[string]string{}, slices.Concat(c.Settings, other.Settings), slices.Concat(other.Extra, c.Extra)}
	for _, one := range []Command{c, other} {
		maps.Copy(merged.Flags, one.Flags)
		maps.Copy(merged.Properties, one.Properties)
	}
	return merged
}

var unbuiltTools = map[string]string{
	"metastore":        "no server is needed: give --meta-connect a directory that all machines share",
	"import-mainframe": "fetch the data set by FTP, and load it with tailrace export",
}

// Parse reads a tool's name and its arguments, in which options files have been expanded.
func Parse(words []string) (Command, error) {
	if len(words) == 0 {
		return Command{}, problem.New("no tool is named").Fix("try 'sqoop help' for usage")
	}
	c := Command{Tool: words[0], Flags: map[string]string{}, Properties: map[string]string{}}
	tool, known := FindTool(c.Tool)
	if remedy := unbuiltTools[c.Tool]; remedy != "" {
		return c, problem.New("tailrace has no %s tool", c.Tool).Fix("%s", remedy)
	} else if !known {
		var names []string
		for _, t := range Tools {
			names = append(names, t.Name)
		}
		return c, problem.New("No such sqoop tool: %.40s. See 'sqoop help'.", c.Tool).Fix("%s", problem.Suggest(c.Tool, names, "name a tool first"))
	}
	if c.Tool == "help" {
		c.Extra = words[1:]
		return c, nil
	}
	for rest := words[1:]; len(rest) > 0; {
		if rest[0] == "--" {
			c.Extra = rest[1:]
			break
		}
		taken, err := c.take(tool, rest, len(words)-len(rest))
		if err != nil {
			return c, err
		}
		rest = rest[taken:]
	}
	return c, nil
}

// split reads a word that may be a flag, with any value that is part of it.
func (t Tool) split(word string) (name string, value *string, takesValue, known bool) {
	spelt, dashed := strings.CutPrefix(word, "-")
	spelt = strings.TrimPrefix(spelt, "-")
	before, after, joined := strings.Cut(spelt, "=")
	if name, takesValue, known = t.flag(before); !known && slices.Contains(genericFlags, before) {
		name, takesValue, known = before, true, true
	}
	switch {
	case !dashed || spelt == "":
		return "", nil, false, false
	case known && joined:
		return name, &after, takesValue, takesValue
	case known:
		return name, nil, takesValue, true
	case spelt[0] == 'D' && joined:
		return "D", new(spelt[1:]), true, true
	case spelt[0] == 'm' && strings.Trim(spelt[1:], "0123456789") == "":
		name, _, known = t.flag("m")
		return name, new(spelt[1:]), true, known
	}
	return "", nil, false, false
}

// IsFlag reports whether a tool has a flag of that name.
func IsFlag(tool, name string) bool {
	t, _ := FindTool(tool)
	_, _, known := t.flag(name)
	return known
}

// TakesValue reports whether a word is a flag of a tool's whose value is the next word.
func TakesValue(tool, word string) bool {
	t, _ := FindTool(tool)
	_, value, takesValue, _ := t.split(word)
	return takesValue && value == nil
}

// take reads one flag, and returns how many words that took.
func (c *Command) take(tool Tool, words []string, place int) (int, error) {
	name, value, takesValue, known := tool.split(words[0])
	taken := 1
	switch {
	case strings.TrimSpace(words[0]) == "":
		return 1, nil
	case !known:
		return 0, unrecognized(tool, words[0], place)
	case takesValue && value == nil:
		if len(words) > 1 {
			_, _, _, known = tool.split(words[1])
		}
		if known {
			return 0, problem.New("Missing argument for option: %s", name).Fix("give it a value; a variable that is empty needs quotes")
		}
		value, taken = &words[1], 2
	case !takesValue:
		value = new("")
	}
	text := *value
	if len(text) > 1 && text[0] == '"' && text[len(text)-1] == '"' && !strings.Contains(text[1:len(text)-1], `"`) {
		text = text[1 : len(text)-1]
	}
	switch key, setting, _ := strings.Cut(text, "="); {
	case name == "D":
		c.Properties[key] = setting
	case name == "fs":
		c.Properties["fs.defaultFS"] = text
	case name == "conf":
		c.Settings = append(c.Settings, text)
	case !slices.Contains(genericFlags, name) && !c.Has(name): // of a repeated flag, the first counts
		c.Flags[name] = text
	}
	return taken, nil
}

func unrecognized(tool Tool, word string, place int) error {
	spelt, _, _ := strings.Cut(word, "=")
	remedy := "see 'sqoop help " + tool.Name + "', and quote a value that has spaces"
	if dashes := strings.TrimLeft(spelt, "-–—"); dashes == spelt { // not repeated, since it may be part of a password
		return problem.New("Unrecognized argument: word %d is not a flag or its value", place+1).Fix("%s", remedy)
	}
	if strings.HasPrefix(spelt, "-p") { // as MySQL's clients take a password
		spelt = "-p…"
	}
	var names []string
	for _, flag := range tool.Flags() {
		names = append(names, "--"+strings.TrimSuffix(flag, "="))
	}
	return problem.New("Unrecognized argument: %.60s", spelt).Fix("%s", problem.Suggest(spelt, names, remedy))
}
