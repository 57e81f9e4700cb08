package ddbsim

import (
	"cmp"
	"hash/crc32"
	"maps"
	"slices"
)

type found struct {
	Item item `json:",omitzero"`
}

func (s *Service) getItem(in *request) found {
	p := newParser(in)
	paths := p.projection()
	p.finish()
	it := s.table(in.TableName).get(exactKey(in.Key), in.ConsistentRead)
	s.stats.BytesRead += it.size()
	return found{project(it, paths)}
}

type page struct {
	Items               []item `json:",omitzero"`
	Count, ScannedCount int
	LastEvaluatedKey    item `json:",omitzero"`
}

func (s *Service) query(in *request) page {
	p := newParser(in)
	matches := parse(p, "KeyConditionExpression", in.KeyConditionExpression, p.keyCondition)
	if matches == nil {
		panic(invalid("The KeyConditionExpression parameter must be specified in the request."))
	}
	if in.ScanIndexForward != nil && !*in.ScanIndexForward {
		return s.readPage(p, matches, func(a, b key) int { return b.compare(a) })
	}
	return s.readPage(p, matches, key.compare)
}

// scan visits partitions in the order of a hash, so that no client relies on their order.
func (s *Service) scan(in *request) page {
	return s.readPage(newParser(in), nil, func(a, b key) int {
		return cmp.Or(cmp.Compare(crc32.ChecksumIEEE([]byte(a.pk)), crc32.ChecksumIEEE([]byte(b.pk))), a.compare(b))
	})
}

func (s *Service) readPage(p *parser, matches condition, order func(a, b key) int) page {
	in := p.in
	filter := parse(p, "FilterExpression", in.FilterExpression, p.disjunction)
	paths := p.projection()
	p.finish()
	if in.Limit != nil && *in.Limit < 1 {
		panic(invalid("Limit must be greater than or equal to 1"))
	}
	t := s.table(in.TableName)
	var keys []key
	if matches == nil {
		keys = slices.Collect(maps.Keys(t.versions))
	} else {
		keys = slices.DeleteFunc(slices.Collect(maps.Keys(t.partitions[p.partition])), func(k key) bool {
			return !slices.ContainsFunc(t.versions[k], func(v version) bool { return matches(v.item) })
		})
	}
	if in.ExclusiveStartKey != nil {
		start := exactKey(in.ExclusiveStartKey)
		keys = slices.DeleteFunc(keys, func(k key) bool { return order(k, start) <= 0 })
	}
	slices.SortFunc(keys, order)

	out, size := page{Items: []item{}}, 0
	for _, k := range keys {
		it := t.get(k, in.ConsistentRead)
		if it == nil {
			continue
		}
		size += it.size()
		out.ScannedCount++
		if filter.holds(it) {
			out.Items = append(out.Items, project(it, paths))
		}
		// Limits apply before the filter, and a full page has a key even if it is the last.
		if size >= maxPageBytes || (in.Limit != nil && out.ScannedCount == *in.Limit) {
			out.LastEvaluatedKey = k.item()
			break
		}
	}
	s.stats.BytesRead += size
	if out.Count = len(out.Items); in.Select == "COUNT" {
		out.Items = nil
	}
	return out
}
