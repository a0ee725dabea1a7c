/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "session/session.h"

#include <assert.h>

#include "correlate/renumber.h"

void session_add(struct session *session, const struct session_output *output)
{
	assert(session->nr_outputs < MAX_OUTPUTS);
	session->outputs[session->nr_outputs++] = *output;
	if (output->events.fn)
		session->saved_to[session->nr_saved_to++] = output->events;
}

static void save_and_analyse(void *ctx, const struct event *ev)
{
	const struct session *session = ctx;

	for (size_t i = 0; i < session->nr_saved_to; i++)
		event_send(&session->saved_to[i], ev);
	event_send(&session->analysed_by, ev);
}

static void start_outputs(const struct session *session)
{

	for (size_t i = 0; i < session->nr_outputs; i++) {
		const struct session_output *output = &session->outputs[i];

		if (output->path)
			live_warn_if_traced(session->live, output->path);
		if (output->start)
			output->start(output->ctx);
	}
}

static bool tick_outputs(void *ctx, const struct live_tick *tick)
{
	const struct session *session = ctx;
	/* A full disk may have room for the report later, but a closed pipe stays closed. */
	bool go_on = session->results.output.error != EPIPE;

	for (size_t i = 0; i < session->nr_outputs; i++)
		if (session->outputs[i].tick)
			go_on &= session->outputs[i].tick(session->outputs[i].ctx, tick);
	return go_on;
}

void session_finish(struct session *session)
{
	for (size_t i = 0; i < session->nr_outputs; i++)
		if (session->outputs[i].finish)
			session->outputs[i].finish(session->outputs[i].ctx);
	/* On a terminal, the messages of the run belong above the report. */
	stderr_catch_up();
}

int session_run(struct session *session, struct event_sink sink, struct error *err)
{
	struct renumberer *renumberer = NULL;

	/* The analysis sees the stream as it is saved, so that a replay gives the same report. */
	if (session->nr_saved_to) {
		session->analysed_by = sink;
		renumberer = renumberer_new(&(struct event_sink){ save_and_analyse, session },
					    session->analysis.timeline);
		sink = renumberer_sink(renumberer);
	}
	output_spool(&session->results.output);
	output_spool(&session->results.html);
	stderr_spool();

	int ret = live_prepare(session->live, err);

	if (!ret) {
		start_outputs(session);
		ret = live_run(session->live, sink, tick_outputs, session, err);
	}
	renumberer_free(renumberer);
	if (session->live->started)
		session_finish(session);
	return ret;
}

static bool close_outputs(struct session *session, bool silently)
{
	bool failed = false;

	for (size_t i = 0; i < session->nr_outputs; i++) {
		const struct session_output *output = &session->outputs[i];
		AUTO_FREE void *ctx = output->ctx;
		struct error err;

		if (!output->close || !output->close(ctx, &err))
			continue;
		failed = true;
		if (!silently)
			notice("%s", err.text);
	}
	session->nr_outputs = 0;
	return failed;
}

enum exit_status session_close(struct session *session, enum exit_status status, int ret,
			       const struct error *err)
{
	struct error close_err;

	output_drain(&session->results.output);
	if (close_outputs(session, false))
		status = EXIT_FAILED;
	output_drain(&session->results.html);
	/* Closing the results may end the process with SIGPIPE, so everything else comes first. */
	stderr_unspool();
	if (ret)
		status = exit_with(ret == -EINTR ? EXIT_DONE : EXIT_FAILED, err);
	if (results_close(&session->results, &close_err))
		status = exit_with(EXIT_FAILED, &close_err);
	return status == EXIT_DONE && session->lossy ? EXIT_LOSSY : status;
}

void session_free(struct session *session)
{
	close_outputs(session, true);
	stderr_unspool();
	analysis_free(&session->analysis);
	results_free(&session->results);
	live_free(&session->live);
}
