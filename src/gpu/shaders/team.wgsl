// TEAM invocations of a workgroup share one long loop. They are neighbours unless SPREAD, when neighbours belong to
// neighbouring teams. A kernel chooses whichever lets neighbours read neighbouring quads.
const TEAMS = WORKGROUP / TEAM;

fn team_of(id: i32) -> i32 { return select(id / TEAM, id / WORKGROUP * TEAMS + id % TEAMS, SPREAD); }
fn member_of(id: i32) -> i32 { return select(id % TEAM, id % WORKGROUP / TEAMS, SPREAD); }
