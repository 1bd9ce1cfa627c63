package mysql

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tailrace-cdc/tailrace/cdc"
	my "github.com/tailrace-cdc/tailrace/internal/mysql"
)

const serverKey = "server"

// verify returns the log's anchor, if the server has all that the lake has.
// Whether it still has all that comes after, it says itself when asked for it.
func (s *Source) verify(ctx context.Context, c *my.Conn, resume cdc.Resume) (cdc.Anchor, error) {
	settings, err := c.Variables(ctx, "server_uuid", "server_id")
	if err != nil {
		return nil, err
	}
	anchor := cdc.Anchor{serverKey: settings["server_uuid"]}
	if c.MariaDB {
		anchor[serverKey] = settings["server_id"]
	}
	if resume.From == "" {
		return anchor, nil
	}
	from, sameServer := my.ParsePosition(resume.From), anchor[serverKey] == resume.Anchor[serverKey]
	status, err := c.Status(ctx)
	switch {
	case err != nil:
		return nil, err
	case !sameServer && (!from.HasGTIDs || from.GTIDs == ""):
		return nil, cdc.Lost("the source is not the server that this destination follows, and without GTIDs their positions do not compare")
	case from.HasGTIDs && !status.HasGTIDs:
		return nil, cdc.Lost("the source no longer uses GTIDs")
	}
	for _, at := range append(resume.Published, resume.From) {
		// The server's GTIDs leave out commits that it has logged and still holds back.
		if at := my.ParsePosition(at); !status.Covers(at) && (!sameServer || !status.Covers(at.Coordinates())) {
			return nil, cdc.Lost("the source is another server, or was restored or failed over, and lacks transactions that the lake holds")
		}
	}
	if !sameServer {
		return anchor, nil
	}
	files, err := binlogFiles(ctx, c)
	if err != nil || !slices.Contains(files, from.File) {
		if err == nil && !from.HasGTIDs {
			err = cdc.Lost("the source has removed %s, which the lake has not read to its end", from.File)
		}
		return anchor, err
	}
	return anchor, s.verifyFile(ctx, c, from)
}

// verifyFile tells the file that a position is in from another of the same name.
func (s *Source) verifyFile(ctx context.Context, c *my.Conn, at my.Position) error {
	created, err := s.creationTime(ctx, at.File)
	if err != nil || at.Created == 0 {
		return err
	}
	same := created == at.Created
	if same && c.MariaDB { // its servers have no UUID, and two may have started within a second
		rows, err := c.Query(ctx, fmt.Sprintf("SELECT BINLOG_GTID_POS(%s, %d) IS NOT NULL", my.Literal(at.File), at.Offset))
		if err != nil {
			return err
		}
		same = rows[0][0] == "1"
	}
	if !same {
		return cdc.Lost("the source's %s is not the file that the lake has been reading", at.File)
	}
	return nil
}

func binlogFiles(ctx context.Context, c *my.Conn) (names []string, err error) {
	rows, err := c.Query(ctx, "SHOW BINARY LOGS")
	for _, row := range rows {
		names = append(names, row[0])
	}
	return names, err
}

// creationTime returns when a binlog file was started.
func (s *Source) creationTime(ctx context.Context, file string) (created uint32, err error) {
	err = s.dump(ctx, my.Position{File: file, Offset: my.FirstOffset}, false, func(event []byte) (bool, error) {
		created = binary.LittleEndian.Uint32(event)
		return typeOf(event) == replication.FORMAT_DESCRIPTION_EVENT, nil
	})
	return created, err
}
