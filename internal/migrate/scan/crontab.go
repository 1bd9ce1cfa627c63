package scan

import (
	"os/user"
	"path/filepath"
	"regexp"
	"strings"
)

// CronLine is a crontab's. Its command may hold secrets.
type CronLine struct {
	Place
	// User is set in a system's crontab.
	Schedule, User, Command string
}

var (
	cronEntry    = regexp.MustCompile(`^\s*(@[a-z]+|[\d*][\d*/,~-]*\s+[\d*][\d*/,~-]*\s+[\d*?L][\d*/,~-]*\s+[\w*/,-]+\s+[\w*?/,-]+)\s+(\S.*)$`)
	cronVariable = regexp.MustCompile(`^\s*(\w+)\s*=\s*["']?(.*?)["']?\s*$`)
	// cronInput is where a command ends, and what it reads begins.
	cronInput = regexp.MustCompile(`(^|[^\\])%`)
	userName  = regexp.MustCompile(`^([a-z_][\w.-]*)\s+(\S.*)`)
)

// isCrontab reports whether most lines that do something are entries.
func isCrontab(text string) bool {
	entries, others := 0, 0
	for line := range strings.SplitSeq(text, "\n") {
		if cronEntry.MatchString(line) {
			entries++
		} else if strings.TrimSpace(line) != "" && !comment.MatchString(line) && !cronVariable.MatchString(line) {
			others++
		}
	}
	return entries > 0 && entries >= others
}

func (s *scanner) scanCrontab(from origin, path, text string) {
	base, dir := s.newShell(from, path), filepath.Base(filepath.Dir(path))
	if dir == "cron" || dir == "crontabs" { // as in /var/spool
		base.from.Owner = filepath.Base(path)
	}
	for i, line := range strings.Split(text, "\n") {
		match := cronEntry.FindStringSubmatch(line)
		if variable := cronVariable.FindStringSubmatch(line); match == nil && variable != nil {
			base.vars.put(variable[1], variable[2])
		}
		if match == nil {
			continue
		}
		sh, entry := base.fork(), &CronLine{Place: Place{path, i + 1}, Schedule: strings.Join(strings.Fields(match[1]), " "), Command: match[2]}
		if named := userName.FindStringSubmatch(entry.Command); named != nil && (dir == "cron.d" || dir == "etc" || !sh.runnable(named[1]) && isUser(named[1])) {
			entry.User, entry.Command, sh.from.Owner = named[1], named[2], named[1]
		}
		command := entry.Command
		if end := cronInput.FindStringIndex(command); end != nil {
			command = command[:end[1]-1]
		}
		sh.from.Schedule, sh.from.Cron, sh.fixedLine, sh.steps = entry.Schedule, entry, i+1, new(int)
		calls := len(s.calls)
		if sh.runText(strings.ReplaceAll(command, `\%`, "%"), entry.Place); len(s.calls) > calls {
			s.covered[entry.Place] = true
		}
	}
}

func isUser(name string) bool {
	_, err := user.Lookup(name)
	return err == nil
}
