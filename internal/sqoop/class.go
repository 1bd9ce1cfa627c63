package sqoop

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/record"
	"github.com/tailrace-cdc/tailrace/internal/storage"
)

// Where Sqoop writes a class, this writes its schema.
const schemaEnding = ".schema.json"

func (r *run) classFile(table string) string {
	class := r.Or("class-name", record.Identifier(table))
	return record.Identifier(class[strings.LastIndexByte(class, '.')+1:]) + schemaEnding
}

func (r *run) writeClass(schema record.Schema) error {
	data, err := json.MarshalIndent(schema, "", "  ")
	for _, dir := range []string{cmp.Or(r.Flags["outdir"], "."), r.Flags["bindir"]} {
		if path := filepath.Join(dir, r.classFile(schema.Table)); dir != "" && err == nil {
			draft := path + "." + rand.Text()
			if err = storage.WriteAll(context.Background(), storage.Local{}, draft, append(data, '\n')); err == nil {
				err = os.Rename(draft, path)
			}
			if absolute, _ := filepath.Abs(path); err == nil {
				logAs("orm.CompilationManager", "Writing jar file: %s", absolute) // scripts take that path for --jar-file
			}
		}
	}
	return err
}

// readClass looks at --jar-file, beside it, and where codegen writes by default.
func (r *run) readClass(ctx context.Context) (schema record.Schema, err error) {
	jar, name := r.Flags["jar-file"], r.classFile("")
	paths := []string{filepath.Join(filepath.Dir(jar), name), filepath.Join(r.Flags["outdir"], name)}
	if strings.HasSuffix(jar, schemaEnding) {
		paths[0] = jar
	}
	for _, path := range paths {
		if err = storage.ReadJSON(ctx, storage.Local{}, path, record.SchemaFormat, &schema); !errors.Is(err, fs.ErrNotExist) {
			return schema, err
		}
	}
	return schema, problem.New("tailrace cannot run the Java class %s, and there is no %s", r.Flags["class-name"], paths[0]).
		Fix("run the codegen or import command that made the class again, which writes that file")
}

func (r *run) codegen(ctx context.Context) error {
	s, err := r.findSubject(ctx)
	if err != nil {
		return err
	}
	defer s.source.Close()
	schema, err := r.describe(s)
	if err == nil && !r.ChoosesDelimiters() && r.Has("input-fields-terminated-by") { // the class is for an export
		schema.Text, err = r.Input()
	}
	if err != nil {
		return err
	}
	return r.writeClass(schema)
}
