package scan

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// A script is followed for this many statements, and this deep into its functions and other scripts.
const mostSteps, deepest = 100_000, 16

// shell follows a script through all its branches. It knows the values that need nothing to be run.
type shell struct {
	*scanner
	from      origin
	vars      variables
	functions map[string]*function
	// assigned holds where each variable was last set.
	assigned map[string]Place
	dir      string
	steps    *int
	depth    int

	// file is being followed. fixedLine is set for text that has no lines of its own there.
	file      string
	fixedLine int
	// piped is what the statement at hand reads from a pipe.
	piped               string
	pipeKnown, intoPipe bool
	// ran counts the commands, which are first and last at their ends. outputs counts those whose output is known.
	ran, outputs        int
	first, last, output string
}

type function struct {
	body   *syntax.Stmt
	file   string
	called bool
}

func (s *scanner) newShell(from origin, file string) *shell {
	return &shell{scanner: s, from: from, vars: variables{}, functions: map[string]*function{}, assigned: map[string]Place{}, dir: filepath.Dir(file), file: file, steps: new(int)}
}

// fork returns a subshell.
func (sh *shell) fork() *shell {
	return &shell{
		scanner: sh.scanner, from: sh.from, vars: maps.Clone(sh.vars), functions: maps.Clone(sh.functions), assigned: sh.assigned, dir: sh.dir, steps: sh.steps, depth: sh.depth,
		file: sh.file, fixedLine: sh.fixedLine,
	}
}

func (sh *shell) place(node syntax.Node) Place {
	if sh.fixedLine > 0 {
		return Place{sh.file, sh.fixedLine}
	}
	return Place{sh.file, int(node.Pos().Line())}
}

// runFile follows a script. With nil arguments, they are not known.
func (sh *shell) runFile(path, text string, arguments []string) {
	absolute, _ := filepath.Abs(path) // else it is only not found again
	sh.vars.put("0", absolute)
	if sh.vars.putList("BASH_SOURCE", []string{absolute}); arguments != nil {
		sh.setArguments(arguments)
	}
	sh.include(path, text)
	for _, name := range slices.Sorted(maps.Keys(sh.functions)) { // such as one that a trap or another script calls
		if f := sh.functions[name]; !f.called && f.file == path {
			unused := sh.fork()
			unused.setArguments(nil)
			delete(unused.vars, "@")
			unused.enter(f)
		}
	}
}

// include follows a file's text in this shell.
func (sh *shell) include(path, text string) {
	file, line := sh.file, sh.fixedLine
	sh.file, sh.fixedLine = path, 0
	sh.runText(text, Place{path, 1})
	sh.file, sh.fixedLine = file, line
}

// runText follows as much as parses.
func (sh *shell) runText(text string, at Place) {
	if sh.depth++; sh.depth > deepest {
		sh.fail(sh.from, at, "scripts or functions call each other too deeply to be followed")
	} else {
		for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(text)) {
			if parse, ok := errors.AsType[syntax.ParseError](err); ok && sh.fixedLine == 0 {
				at.Line = int(parse.Pos.Line())
			}
			if err != nil { // its message may quote a password
				sh.fail(sh.from, at, "the script does not parse from here on")
				break
			}
			sh.statement(stmt)
		}
	}
	sh.depth--
}

func (sh *shell) run(stmts []*syntax.Stmt) {
	for _, stmt := range stmts {
		sh.statement(stmt)
	}
}

func (sh *shell) statement(stmt *syntax.Stmt) {
	if *sh.steps++; *sh.steps == mostSteps {
		sh.fail(sh.from, sh.place(stmt), "the script has too many steps to be followed further")
	}
	if *sh.steps >= mostSteps {
		return
	}
	switch command := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		sh.simple(stmt, command)
	case *syntax.DeclClause:
		for _, a := range command.Args {
			sh.assign(a)
		}
	case *syntax.FuncDecl:
		if command.Name != nil {
			sh.functions[command.Name.Value] = &function{body: command.Body, file: sh.file}
		}
	case *syntax.Block:
		sh.run(command.Stmts)
	case *syntax.Subshell:
		sh.fork().run(command.Stmts)
	case *syntax.TimeClause:
		if command.Stmt != nil {
			sh.statement(command.Stmt)
		}
	case *syntax.BinaryCmd:
		sh.binary(command)
	case *syntax.IfClause:
		var branches [][]*syntax.Stmt
		for ; command != nil; command = command.Else {
			sh.run(command.Cond)
			if branches = append(branches, command.Then); command.Else == nil && len(command.Cond) > 0 {
				branches = append(branches, nil)
			}
		}
		sh.either(branches...)
	case *syntax.CaseClause:
		branches := [][]*syntax.Stmt{nil}
		for _, item := range command.Items {
			branches = append(branches, item.Stmts)
		}
		sh.either(branches...)
	case *syntax.ForClause:
		sh.forLoop(command)
	case *syntax.WhileClause:
		sh.whileLoop(stmt, command)
	}
}

func (sh *shell) binary(command *syntax.BinaryCmd) {
	if command.Op == syntax.Pipe || command.Op == syntax.PipeAll {
		left, right := sh.fork(), sh.fork()
		left.intoPipe = true
		left.statement(command.X)
		right.piped, right.pipeKnown = left.output, left.ran == 1 && left.outputs == 1
		right.statement(command.Y)
		sh.note(left.first)
		return
	}
	sh.statement(command.X)
	if call, ok := command.Y.Cmd.(*syntax.CallExpr); ok && len(call.Args) == 0 { // an assignment that may not happen
		sh.either(nil, []*syntax.Stmt{command.Y})
	} else {
		sh.statement(command.Y)
	}
}

// either follows all branches. A variable in which they differ is unknown afterwards.
func (sh *shell) either(branches ...[]*syntax.Stmt) {
	var after variables
	before := sh.vars
	for _, branch := range branches {
		sh.vars = maps.Clone(before)
		if sh.run(branch); after == nil {
			after = sh.vars
		}
		for _, name := range slices.Concat(slices.Collect(maps.Keys(after)), slices.Collect(maps.Keys(sh.vars))) {
			if a, b := after[name], sh.vars[name]; a.Str != b.Str || !slices.Equal(a.List, b.List) {
				if after.put(name, unknown("$"+name)); name == "@" || name == "*" {
					after.putList(name, []string{unknown("$@")})
				}
			}
		}
	}
	sh.vars = after
}

func (sh *shell) forLoop(loop *syntax.ForClause) {
	words, isList := loop.Loop.(*syntax.WordIter)
	if !isList {
		sh.repeat(loop.Do)
		return
	}
	values := sh.fields(words.Items...)
	if !words.InPos.IsValid() {
		values = sh.fields(&syntax.Word{Parts: []syntax.WordPart{&syntax.DblQuoted{Parts: []syntax.WordPart{&syntax.ParamExp{Short: true, Param: &syntax.Lit{Value: "@"}}}}}})
	}
	for _, value := range values {
		if strings.Contains(value, "*") { // files, perhaps on another machine
			value = unknown(value)
		}
		sh.vars.put(words.Name.Value, value)
		sh.run(loop.Do)
	}
}

// repeat follows a body that runs an unknown number of times, in which no variable that it sets is known at first.
func (sh *shell) repeat(body []*syntax.Stmt) {
	for _, stmt := range body {
		syntax.Walk(stmt, func(node syntax.Node) bool {
			if a, ok := node.(*syntax.Assign); ok && a.Name != nil {
				sh.vars.put(a.Name.Value, unknown("$"+a.Name.Value))
			}
			return true
		})
	}
	sh.either(nil, body)
}

// whileLoop goes through the lines of a known input for a loop that reads them.
func (sh *shell) whileLoop(stmt *syntax.Stmt, loop *syntax.WhileClause) {
	condition := loop.Cond[0].Cmd
	if or, ok := condition.(*syntax.BinaryCmd); ok { // read line || [ -n "$line" ]
		condition = or.X.Cmd
	}
	text, known := sh.input(stmt)
	call, ok := condition.(*syntax.CallExpr)
	if !ok || !known || len(call.Args) == 0 || call.Args[0].Lit() != "read" {
		sh.run(loop.Cond)
		sh.repeat(loop.Do)
		return
	}
	reader := sh.fork()
	for _, a := range call.Assigns {
		reader.assign(a)
	}
	names := slices.DeleteFunc(sh.fields(call.Args[1:]...), func(word string) bool { return strings.HasPrefix(word, "-") })
	for line := range strings.Lines(text) {
		if line = strings.TrimSuffix(line, "\n"); strings.TrimSpace(line) == "" || comment.MatchString(line) || len(names) == 0 {
			continue
		}
		values := append(expand.ReadFields(&expand.Config{Env: reader.vars}, line, len(names), true), make([]string, len(names))...)
		for i, name := range names {
			sh.vars.put(name, values[i])
		}
		sh.run(loop.Do)
	}
}
