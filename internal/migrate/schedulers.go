package migrate

import (
	"encoding/xml"
	"path/filepath"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/migrate/scan"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/args"
)

const crontab = "crontab.txt"

// planSchedulers has cron and Oozie run the jobs without Sqoop.
func (p *Planner) planSchedulers(jobs []*scan.Job) error {
	program := scan.Quote(p.Program)
	p.files["bin/sqoop"] = "#!/bin/sh\nexec " + program + " sqoop \"$@\"\n"
	for _, tool := range args.Tools {
		p.files["bin/sqoop-"+tool.Name] = "#!/bin/sh\nexec " + program + " sqoop " + tool.Name + " \"$@\"\n"
	}
	var lines []*scan.CronLine
	started := map[*scan.CronLine][]*scan.Job{}
	for _, j := range jobs {
		if j.Cron != nil && started[j.Cron] == nil {
			lines = append(lines, j.Cron)
		}
		if started[j.Cron] = append(started[j.Cron], j); j.Action != nil && j.Command.Check() == nil {
			action, err := p.shellAction(j)
			if err != nil {
				return err
			}
			p.files[p.name("oozie/", filepath.Base(filepath.Dir(j.File))+"-"+j.Action.Name, ".xml")+".xml"] = action
		}
	}
	for _, line := range lines {
		p.files[crontab] += p.cronLine(line, started[line]) + "\n\n"
	}
	return nil
}

// cronLine puts the plan's programs first in the path of a line's command.
func (p *Planner) cronLine(line *scan.CronLine, jobs []*scan.Job) string {
	start := strings.TrimSpace(line.Schedule+" "+line.User) + " export PATH=" + strings.ReplaceAll(scan.Quote(p.Dir+"/bin"), "%", `\%`) + `:"$PATH"; `
	head, command := comment("In place of %s", line.Place), line.Command
	for _, j := range jobs {
		if err := j.Command.Check(); err != nil && scan.Known(j.Database) {
			return comment("Keep %s: for %s, %s", line.Place, j.Name, causeOf(err))
		}
		if j.Program != "" {
			head += "\n" + comment("%s names %s by its path, which must become %s/bin/%s", j.Place, j.Program, p.Dir, filepath.Base(j.Program))
		}
		command = j.Scrub(command, "<PASSWORD>")
	}
	if command != line.Command {
		return head + "\n# Fill in the password, or give --password-file:\n# " + start + command
	}
	return head + "\n" + start + command
}

type transition struct {
	To string `xml:"to,attr"`
}

// shellAction keeps the expressions of a Sqoop action, and has one for its password.
func (p *Planner) shellAction(j *scan.Job) (string, error) {
	old := j.Action
	var action struct {
		XMLName xml.Name `xml:"action"`
		Name    string   `xml:"name,attr"`
		Cred    string   `xml:"cred,attr,omitempty"`
		Shell   struct {
			XMLName   xml.Name     `xml:"uri:oozie:shell-action:0.3 shell"`
			Tracker   string       `xml:"job-tracker,omitempty"`
			NameNode  string       `xml:"name-node,omitempty"`
			Prepare   *scan.Markup `xml:"prepare"`
			Exec      string       `xml:"exec"`
			Arguments []string     `xml:"argument"`
			Files     []string     `xml:"file"`
		}
		OK    transition `xml:"ok"`
		Error transition `xml:"error"`
	}
	action.Name, action.Cred, action.OK.To, action.Error.To = old.Name, old.Cred, old.OK.To, old.Error.To
	shell := &action.Shell
	shell.Tracker, shell.NameNode, shell.Prepare, shell.Files = old.Sqoop.Tracker, old.Sqoop.NameNode, old.Sqoop.Prepare, old.Sqoop.Files
	shell.Exec, shell.Arguments = p.Program, append([]string{"sqoop"}, old.Words()...)
	if old.SplitsAsShell() {
		shell.Exec, shell.Arguments = "sh", []string{"-c", scan.Quote(p.Program) + " " + strings.Join(shell.Arguments, " ")}
	}
	for i, word := range shell.Arguments {
		shell.Arguments[i] = j.Scrub(word, "${sqoopPassword}")
	}
	written, err := xml.MarshalIndent(action, "", "  ")
	return string(written) + "\n", err
}
