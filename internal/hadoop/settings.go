// Package hadoop reads what a Hadoop client has on its disk: settings, and stores of credentials.
package hadoop

import (
	"cmp"
	"encoding/xml"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// User returns the name that this process has on a cluster without Kerberos.
func User() string {
	name := "tailrace"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	return cmp.Or(os.Getenv("HADOOP_USER_NAME"), name)
}

// Settings are properties, by name.
type Settings map[string]string

var reference = regexp.MustCompile(`\$\{[^}]+}`)

// Get returns a property with those filled in that it refers to.
func (s Settings) Get(name string) string {
	const deepest = 8
	value := s[name]
	for i := 0; i < deepest && len(value) < 1<<16; i++ {
		value = reference.ReplaceAllStringFunc(value, func(text string) string {
			inner := text[2 : len(text)-1]
			if variable, ok := strings.CutPrefix(inner, "env."); ok {
				return os.Getenv(variable)
			}
			return cmp.Or(s[inner], map[string]string{"user.name": User()}[inner], text)
		})
	}
	return value
}

// Load adds the properties of a file such as core-site.xml.
func (s Settings) Load(path string) error {
	var document struct {
		Properties []struct {
			Name  string `xml:"name"`
			Value string `xml:"value"`
		} `xml:"property"`
	}
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		decoder := xml.NewDecoder(file)
		decoder.CharsetReader = CharsetReader
		err = decoder.Decode(&document)
	}
	if err != nil {
		return problem.New("%s cannot be read: %v", path, err).Fix("correct it")
	}
	for _, property := range document.Properties {
		s[strings.TrimSpace(property.Name)] = strings.TrimSpace(property.Value)
	}
	return nil
}

// FindDir returns the first directory that has a file, or "". One may begin with a variable's name, as in HIVE_HOME/conf.
func FindDir(name string, dirs ...string) string {
	for _, dir := range dirs {
		if variable, rest, _ := strings.Cut(dir, "/"); strings.HasSuffix(variable, "_HOME") || strings.HasSuffix(variable, "_DIR") {
			if os.Getenv(variable) == "" {
				continue
			}
			dir = filepath.Join(os.Getenv(variable), rest)
		}
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return dir
		}
	}
	return ""
}

// LoadFirst loads the file that FindDir finds, if any.
func (s Settings) LoadFirst(name string, dirs ...string) error {
	if dir := FindDir(name, dirs...); dir != "" {
		return s.Load(filepath.Join(dir, name))
	}
	return nil
}

// CharsetReader is for an xml.Decoder.
func CharsetReader(name string, in io.Reader) (io.Reader, error) {
	encoding, err := htmlindex.Get(name)
	if err != nil {
		return nil, err
	}
	return encoding.NewDecoder().Reader(in), nil
}

var (
	continuation = regexp.MustCompile(`\\\r?\n\s*`)
	propertyLine = regexp.MustCompile(`(?m)^[ \t]*([^#!\s=:]+)[ \t]*[=: \t][ \t]*(.*?)\r?$`)
	escapedSign  = regexp.MustCompile(`\\([\\:=#! ])`)
)

// ReadProperties reads the text of a Java properties file.
func ReadProperties(text string) Settings {
	settings := Settings{}
	for _, match := range propertyLine.FindAllStringSubmatch(continuation.ReplaceAllString(text, ""), -1) {
		settings[match[1]] = escapedSign.ReplaceAllString(match[2], "$1")
	}
	return settings
}
