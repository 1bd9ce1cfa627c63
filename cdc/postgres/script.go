package postgres

import (
	"context"
	"fmt"
	"strings"

	pg "github.com/tailrace-cdc/tailrace/internal/postgres"
)

// SetupScript implements cdc.Source.
func (s *Source) SetupScript(ctx context.Context) (string, error) {
	name := "tailrace"
	if !s.ownsPublication() {
		name = s.options.Publication
	}
	asDBAs := &Source{server: s.server, session: s.session, options: s.options, own: s.own}
	asDBAs.options.Publication = name
	v, err := asDBAs.readSurvey(ctx)
	if err != nil {
		return "", err
	}
	var script strings.Builder
	comment := func(text string) { script.WriteString("-- " + strings.Join(strings.Fields(text), " ") + "\n") }
	user := pg.Identifier(v.User)
	comment("Run this as a superuser in the source database, then start tailrace with --publication " + name)
	comment("The server needs wal_level = logical. On Amazon RDS, grant rds_replication instead of REPLICATION.")
	fmt.Fprintf(&script, "ALTER ROLE %s REPLICATION;\n", user)
	if v.publication == nil {
		fmt.Fprintf(&script, "CREATE PUBLICATION %s%s;\n", pg.Identifier(name), publicationOptions(v.version))
	}
	granted := map[string]bool{}
	for _, root := range v.Selected {
		if _, _, unfit := v.layout(root); unfit != nil {
			comment("Left out: " + unfit.In(root.Name()).Error())
			continue
		}
		if !granted[root.Namespace] {
			granted[root.Namespace] = true
			fmt.Fprintf(&script, "GRANT USAGE ON SCHEMA %s TO %s;\n", pg.Identifier(root.Namespace), user)
		}
		fmt.Fprintf(&script, "GRANT SELECT ON %s TO %s;\n", pg.Qualified(root.Name()), user)
		if missing := v.publication.missing(publishAs(root, v.keys)); len(missing) > 0 {
			fmt.Fprintf(&script, "ALTER PUBLICATION %s ADD TABLE %s;\n", pg.Identifier(name), fromList(missing))
		}
	}
	return script.String(), nil
}
