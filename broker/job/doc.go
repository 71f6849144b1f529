// Package job describes the work that users give to a grid, and reads it from
// their files.
//
// A job is a [Spec], the template that all its tasks share, and one [Row] of
// values for each task. [Spec.Task] puts the two together.
package job
