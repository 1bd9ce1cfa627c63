package sqoop

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/args"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/output"
	"github.com/tailrace-cdc/tailrace/state"
)

// job is a saved one.
type job struct {
	state.Job
	store state.Jobs
	// command is empty if there is no such job. It has no secrets, and inherited has those of Sqoop's metastore.
	command, inherited args.Command
}

func (r *run) runJobTool(ctx context.Context) error {
	store, inherited, err := r.openJobs(ctx)
	if err != nil {
		return err
	}
	verb := r.First("create", "exec", "show", "delete", "list")
	if verb == "list" {
		return r.listJobs(ctx, store, inherited)
	}
	j := &job{store: store, inherited: inherited[r.Flags[verb]]}
	if j.Job, err = store.Read(ctx, r.Flags[verb]); err != nil {
		return err
	}
	if j.Version == 0 {
		j.command = j.inherited.WithoutSecrets()
	} else if len(j.Command) > 0 {
		err = json.Unmarshal(j.Command, &j.command)
	}
	switch exists := j.command.Tool != ""; {
	case err != nil:
		return err
	case verb == "create" && exists:
		return problem.New("A job with name %s already exists.", j.Name).Fix("delete it first, or choose another name")
	case verb == "create":
		return r.createJob(ctx, j)
	case verb == "delete" && exists:
		return r.deleteJob(ctx, j)
	case verb == "delete":
		return nil
	case !exists:
		return problem.New("Cannot restore missing job %s", j.Name).Fix("see 'sqoop job --list', and check --meta-connect")
	case verb == "show":
		return r.showJob(j)
	}
	return r.execJob(ctx, j)
}

func (j *job) save(ctx context.Context) (err error) {
	if j.Command = nil; j.command.Tool != "" {
		j.Command, err = json.Marshal(j.command)
	}
	if err != nil {
		return err
	}
	return j.store.Save(ctx, &j.Job)
}

func (r *run) createJob(ctx context.Context, j *job) error {
	command, err := args.Parse(r.Extra)
	if err == nil && command.Tool == "job" {
		err = problem.New("a job cannot run jobs").Fix("save the command of another tool")
	}
	if err == nil {
		command = command.With(args.Command{Properties: r.Properties, Settings: r.Settings})
		_, failure := command.Input()
		err = cmp.Or(command.Check(), failure)
	}
	if err != nil {
		return err
	}
	if j.command = command.WithoutSecrets(); j.command.Has("P") && !command.Has("P") || len(j.command.Properties) < len(command.Properties) {
		slog.Warn("The job stores no secret. Give it --password-file or --password-alias, or set TAILRACE_PASSWORD when it runs.")
	}
	return j.save(ctx)
}

func (r *run) deleteJob(ctx context.Context, j *job) error {
	if err := r.mendTarget(ctx, j); err != nil {
		return err
	}
	j.command = args.Command{}
	return j.save(ctx)
}

// mendTarget settles the job's last publication, while its record still tells what became of that.
func (r *run) mendTarget(ctx context.Context, j *job) error {
	if j.Target == "" {
		return nil
	}
	target, err := r.claim(ctx, j.Target)
	if err == nil {
		target.Release()
	}
	return err
}

func (r *run) execJob(ctx context.Context, j *job) error {
	extra := r.Extra
	if len(extra) > 0 && extra[0] == j.command.Tool {
		extra = extra[1:]
	}
	overrides, err := args.Parse(append([]string{j.command.Tool}, extra...))
	if err != nil {
		return err
	}
	command := j.command.With(j.secrets()).With(args.Command{Properties: r.Properties, Settings: r.Settings})
	for _, group := range [][]string{{"password", "password-file", "password-alias", "P"}, {"target-dir", "warehouse-dir"}} {
		if overrides.Has(group...) {
			maps.DeleteFunc(command.Flags, func(flag, _ string) bool { return slices.Contains(group, flag) })
		}
	}
	r.Command, r.job = command.With(overrides), j
	if err = r.loadSettings(); err == nil {
		err = r.mendTarget(ctx, j)
	}
	if err != nil {
		return err
	}
	return r.start(ctx)
}

// renew takes up the last value of a run that ended while this one waited for the target.
func (r *run) renew(ctx context.Context, j *job) error {
	now, err := j.store.Read(ctx, j.Name)
	if err != nil || now.Version == j.Version {
		return err
	}
	before := j.command.Flags["last-value"]
	if j.Job, j.command = now, (args.Command{}); json.Unmarshal(now.Command, &j.command) != nil {
		return problem.New("job %s was deleted meanwhile", j.Name).Fix("create it again")
	}
	if r.Flags["last-value"] == before { // the command line gave no other
		r.Flags["last-value"] = j.command.Flags["last-value"]
	}
	return nil
}

// secrets returns those that Sqoop's metastore has for the same database and user. They are never copied from there.
func (j *job) secrets() (secrets args.Command) {
	bare := j.inherited.WithoutSecrets()
	if bare.Flags["connect"] != j.command.Flags["connect"] || bare.Flags["username"] != j.command.Flags["username"] || j.command.Has("password-file", "password-alias") {
		return secrets
	}
	secrets = j.inherited.With(args.Command{})
	maps.DeleteFunc(secrets.Flags, func(flag, _ string) bool { return flag != "password" && flag != "connect" })
	maps.DeleteFunc(secrets.Properties, func(name, _ string) bool { return bare.Properties[name] != "" })
	secrets.Extra = nil
	return secrets
}

// publish makes a run's files and the job's next value count together: the files stay only if the job's record names their run.
func (j *job) publish(ctx context.Context, files *output.Run, next string) error {
	j.Target = files.Dir
	if err := j.save(ctx); err != nil {
		return err
	}
	return files.Publish(ctx, &output.Owner{Dir: j.store.Dir, Name: j.Name}, func() error {
		j.Published, j.command.Flags["last-value"] = files.ID, next
		return j.save(context.WithoutCancel(ctx))
	})
}

func (r *run) committed(ctx context.Context, owner output.Owner, run string) (bool, error) {
	dir, files, err := r.reach(ctx, owner.Dir)
	if err != nil {
		return false, err
	}
	saved, err := state.Jobs{Files: files, Dir: dir}.Read(ctx, owner.Name)
	if err == nil && saved.Version == 0 {
		err = problem.New("job %s died while it published here, and this machine has no record of it in %s", owner.Name, owner.Dir).Fix("run that job again first")
	}
	return saved.Published == run, err
}

func (r *run) showJob(j *job) error {
	text, options := fmt.Sprintf("Job: %s\nTool: %s\nOptions:\n%s\n", j.Name, j.command.Tool, strings.Repeat("-", 28)), j.command.AsProperties()
	for _, name := range slices.Sorted(maps.Keys(options)) {
		text += name + " = " + options[name] + "\n"
	}
	_, err := fmt.Fprint(r.out, text)
	return err
}

func (r *run) listJobs(ctx context.Context, store state.Jobs, inherited map[string]args.Command) error {
	saved, err := store.All(ctx)
	if err != nil {
		return err
	}
	for _, one := range saved {
		if inherited[one.Name] = (args.Command{}); len(one.Command) == 0 {
			delete(inherited, one.Name)
		}
	}
	text := "Available jobs:\n"
	for _, name := range slices.Sorted(maps.Keys(inherited)) {
		text += "  " + name + "\n"
	}
	_, err = fmt.Fprint(r.out, text)
	return err
}
