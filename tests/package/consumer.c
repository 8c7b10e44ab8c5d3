#include <kernelight/kernelight.h>
#include <stdio.h>

int main(void) {
  if (kernelight_start("-o consumer.klt") == KERNELIGHT_OK && kernelight_stop() == KERNELIGHT_OK) {
    return 0;
  }
  fputs(kernelight_last_error(), stderr);
  return 1;
}
