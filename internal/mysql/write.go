package mysql

import (
	"bytes"
	"context"
	"io"

	"github.com/go-mysql-org/go-mysql/mysql"
)

var writerCapabilities = []uint32{mysql.CLIENT_LOCAL_FILES, mysql.CLIENT_MULTI_STATEMENTS, mysql.CLIENT_MULTI_RESULTS, mysql.CLIENT_FOUND_ROWS}

// ForWriting returns the server with connections that can use LoadData and Script, and that count the rows that an UPDATE matches.
func (s Server) ForWriting() *Server {
	s.writes = true
	return &s
}

// Outcome is what a statement did.
type Outcome struct {
	// Rows counts those that it matched or selected.
	Rows     int64
	Warnings int
}

// Broken reports whether the connection is of no more use.
func (c *Conn) Broken() bool { return c.broken }

// LoadData runs a LOAD DATA LOCAL. Whatever file the server asks for, it gets data.
func (c *Conn) LoadData(ctx context.Context, statement string, data []byte) (Outcome, error) {
	defer c.closeOn(ctx)()
	result, err := c.client.ExecQueryRelayLocalInfile(statement, func([]byte) (io.Reader, error) { return bytes.NewReader(data), nil })
	if err != nil {
		return Outcome{}, c.failure(ctx, err)
	}
	defer result.Close()
	return Outcome{int64(result.AffectedRows), int(result.Warnings)}, nil
}

// Script runs statements that semicolons separate, and returns the outcomes of those before any error.
// If calls is set, the rows that they select have none, since a CALL ends with its own.
func (c *Conn) Script(ctx context.Context, statements string, calls bool) (outcomes []Outcome, err error) {
	defer c.closeOn(ctx)()
	var refused error
	_, err = c.client.ExecuteMultiple(statements, func(result *mysql.Result, err error) {
		if refused = err; err != nil {
			return
		}
		if result.Resultset == nil || result.ColumnNumber() == 0 {
			outcomes = append(outcomes, Outcome{int64(result.AffectedRows), int(result.Warnings)})
		} else if !calls {
			outcomes = append(outcomes, Outcome{Rows: int64(result.RowNumber())})
		}
	})
	if err == nil {
		err = refused
	}
	if err != nil {
		return outcomes, c.failure(ctx, err)
	}
	return outcomes, nil
}

// Eval returns all that a statement gives. The caller closes it.
func (c *Conn) Eval(ctx context.Context, statement string) (*mysql.Result, error) {
	defer c.closeOn(ctx)()
	result, err := c.client.Execute(statement)
	if err != nil {
		return nil, c.failure(ctx, err)
	}
	return result, nil
}
